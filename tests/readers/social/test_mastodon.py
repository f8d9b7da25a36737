import json


def test_a_mastodon_archive_gives_its_own_posts(documents):
    content = '<p>salt &amp; <a href="/t">#<span>sand</span></a></p><p>more<br>soon</p>'
    items = [
        {"type": "Announce", "object": "https://example.org/9"},
        {"type": "Create", "object": {"id": "https://example.org/0", "content": content}},
    ]
    [post] = documents("outbox.json", json.dumps({"@context": [], "orderedItems": items}))
    assert (post.id, post.text) == ("https://example.org/0", "salt & #sand\n\nmore\nsoon")
