"""The Symbol font, in which Word keeps Greek letters and signs under other characters' codes."""

_FROM_0X20 = (
    " !∀#∃%&∋()∗+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_‾αβχδεφγηιϕκλμνοπθρστυϖωξψζ"
    "{|}∼"
)
_FROM_0XA0 = "€ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…⏐⎯↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓◊⟨®©™∑"
_SYMBOL = dict(enumerate(_FROM_0X20, 0x20)) | dict(enumerate(_FROM_0XA0, 0xA0))
_PRIVATE = 0xF000  # Word often adds this to a code


def in_font(text: str, font: str) -> str:
    """Give the characters that a text shows in a font. Wingdings' pictures are only spaces."""
    if font.lower().startswith(("wingdings", "webdings")):
        return " "
    if font.lower() not in ("symbol", "symbol mt", "symbolmt"):
        return text
    return "".join(_SYMBOL.get(ord(c)) or _SYMBOL.get(ord(c) - _PRIVATE, c) for c in text)
