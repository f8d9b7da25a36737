"""Tokens of short posts: words, mentions, links, emoji and hashtags, with character offsets."""

import html
import re
from typing import NamedTuple

from glocal_jax.text.tidying import JOINER, MARKS, normalised

USER, LINK = "<user>", "<url>"  # as GloVe Twitter spells them

_EMOJI = r"[\u2600-\u27bf\u2b00-\u2bff\U0001f000-\U0001faff][\ufe0f\U0001f3fb-\U0001f3ff]*"
_WORD = rf"[^\W_]++(?:(?-i:[{MARKS}\u00ad]|{JOINER})[^\W_]*+)*+"
HASHTAG = rf"\#\w*[^\W\d_](?:[\w{MARKS}]|{JOINER})*+"
_TOKEN = re.compile(
    rf"""
      (?P<link>(?:https?://|www\.|pic\.twitter\.com/)\S*[^\s.,;:!?'"\u201d)\]]
        | [\w.+-]{{1,64}}+@\w+\.[\w.-]*\w)
    | (?P<user>@\w+)
    | (?P<entity>&(?:amp|lt|gt|quot|\#\d{{1,6}});)
    | (?P<hashtag>(?<!\w){HASHTAG})
    | {_WORD}(?:(?:['\u2019-]|(?<=\d)[.,:](?=\d)){_WORD})*+
    | [\U0001f1e6-\U0001f1ff]{{2}} | {_EMOJI}(?:\u200d{_EMOJI})*
    | (?P<mark>[^\s\ufe0f\u200b-\u200d\ufeff])(?P=mark)*+
    """,
    re.VERBOSE | re.IGNORECASE,
)
_POSSESSIVE = re.compile(r"(?<=\w\w\w)['\u2019]s$", re.IGNORECASE)


class PostToken(NamedTuple):
    form: str  # what a model sees: lower-cased, and never a user name or a link
    start: int
    end: int
    hashtag: int = -1  # the offset of its "#", for a word of a hashtag

    @property
    def is_word(self) -> bool:
        return self.form[:1].isalnum()


def split_hashtag(tag: str) -> list[tuple[int, int]]:
    """Split at capitals, digits and underscores: "NBAFinals2016" is "NBA", "Finals", "2016".

    A tag in one case only, such as "h5n1", is not split at its digits.
    """
    classes = "".join(
        "A" if c.isupper() else "0" if c.isdigit() else "_" if c == "_" else "a" for c in tag
    )
    mixed = "A" in classes and "a" in classes
    return [part.span() for part in re.finditer("A?a+|A+(?!a)|0+" if mixed else "[^_]+", classes)]


def _form(text: str) -> str:
    return normalised(text).lower().replace("\u2019", "'").replace("\u00ad", "")


def tokenise_post(text: str) -> list[PostToken]:
    """Tokenise a post. A hashtag loses its "#" and becomes its words."""
    tokens = []
    for match in _TOKEN.finditer(text):
        start, end = match.span()
        if match["hashtag"]:
            for a, b in split_hashtag(match[0][1:]):
                a, b = start + 1 + a, start + 1 + b
                tokens.append(PostToken(_form(text[a:b]), a, b, hashtag=start))
        elif match["link"] or match["user"]:
            tokens.append(PostToken(LINK if match["link"] else USER, start, end))
        elif _POSSESSIVE.search(match[0]):
            tokens += [
                PostToken(_form(match[0][:-2]), start, end - 2),
                PostToken("'s", end - 2, end),
            ]
        else:
            form = match["mark"] or (html.unescape(match[0]) if match["entity"] else match[0])
            tokens.append(PostToken(_form(form), start, end))
    return tokens
