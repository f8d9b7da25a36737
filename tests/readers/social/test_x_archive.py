import json


def test_an_x_archive_gives_its_own_posts(documents):
    texts = ["salt &amp; sand", "RT @other: not mine", "a &lt;3"]
    posts = [{"tweet": {"id_str": str(n), "full_text": text}} for n, text in enumerate(texts)]
    found = documents("tweets.js", f"window.YTD.tweets.part0 = {json.dumps(posts, indent=2)}")
    assert [(d.id, d.text) for d in found] == [("0", "salt & sand"), ("2", "a <3")]


def test_an_x_archive_gives_its_long_posts(documents):
    notes = [{"noteTweet": {"noteTweetId": "9", "core": {"text": "salt & sand"}}}]
    [post] = documents("note-tweet.js", f"window.YTD.note_tweet.part0 = {json.dumps(notes)}")
    assert (post.id, post.text) == ("9", "salt & sand")
