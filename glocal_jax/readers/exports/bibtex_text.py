"""A BibTeX field as plain text. Vendors write LaTeX, but leave its special characters bare."""

import re

_DOLLAR = re.compile(r"(?<!\\)\$")
_DISPLAY = re.compile(r"\$\$([^$]{1,400})\$\$")  # which Springer writes for any formula
_MATH_SIGN = re.compile(r"\\[a-zA-Z]|[_^]")
_COMMAND_OR_GROUP = re.compile(r"\\[a-zA-Z]+|\{[^{}]*\}")
_PROSE_WORD = re.compile(r"(?<=\s)[^\W\d_]{2,}[,.;]?(?=\s|$)")
_CURRENCY = re.compile(r"\b(?:US|U\.S\.|AU?|CA?N?|NZ|HK|SG?|NT|R)\Z")
_LONGEST_FORMULA = 400


def _is_formula(before: str, inside: str, after: str) -> bool:
    """Say whether two dollar signs are a pair, and not those of prices."""
    if not inside.strip() or len(inside) > _LONGEST_FORMULA:
        return False
    n_word = len(_PROSE_WORD.findall(_COMMAND_OR_GROUP.sub("", inside)))
    is_price = bool(re.match(r" ?\d", inside))
    if _MATH_SIGN.search(inside):
        return n_word == 0 or (n_word < 4 and not is_price and not before[-1:].isdigit())
    is_spaced = inside != inside.strip()
    price_follows = after[:1].isdigit() or _CURRENCY.search(inside)
    if is_price and (price_follows or _CURRENCY.search(before)):
        return False
    is_between_amounts = before[-1:].isdigit() and inside[-1].isdigit()  # as in 5$/10$
    return n_word == 0 and not is_between_amounts and (not is_spaced or len(inside.strip()) == 1)


def _with_prices_escaped(latex: str) -> str:
    pieces = _DOLLAR.split(_DISPLAY.sub(lambda formula: f"${formula[1].strip()}$", latex))
    escaped, at = pieces[0], 1
    while at < len(pieces):
        if at + 1 < len(pieces) and _is_formula(pieces[at - 1][-9:], pieces[at], pieces[at + 1]):
            escaped += f"${pieces[at]}${{}}{pieces[at + 1]}"
            at += 2
        else:
            escaped += rf"\${pieces[at]}"
            at += 1
    return escaped


def plain_text(value: str, place: str) -> str:
    if not re.search(r"[\\$~]|--|``|''", value):
        return value.replace("{", "").replace("}", "")
    from glocal_jax.readers.latex.text import LatexText

    latex = re.sub(r"(?<!\\)[%&#]", r"\\\g<0>", _with_prices_escaped(value))
    return LatexText(place)(latex)
