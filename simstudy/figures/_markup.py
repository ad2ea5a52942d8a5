"""Plain text, with our symbols, as LaTeX, HTML and Markdown. Whatever a user wrote stays text."""

import re
import textwrap
import unicodedata

from markupsafe import Markup, escape

_GREEK = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi _ pi rho varsigma sigma tau"
_GREEK += " upsilon phi chi psi omega"
_MATH = {chr(ord("α") + i): f"\\{name}" for i, name in enumerate(_GREEK.split()) if name != "_"}
_MATH |= {"Δ": r"\Delta", "≤": r"\leq", "≥": r"\geq", "−": "-", "×": r"\times", "→": r"\rightarrow", "±": r"\pm"}
_LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
    "–": "--",
    "—": "---",
    "‘": "`",
    "’": "'",
    "“": "``",
    "”": "''",
    "…": r"\ldots{}",
}
_LAST_GLYPH = 0x17F  # the end of Latin Extended-A
_ONLY_IN_T1 = "«»ÐÞðþĄąĐđĘęĮįŊŋŲų"
_IN_NO_FONT = "ĦħĸĿŀŉŦŧſ"
_SYMBOL = re.compile("[𝐴-𝑔𝑖-𝑧𝛼-𝜔]")  # italic Latin, which has a gap for h, and small Greek
_RAISED = "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"
_LONGEST_WORD = 24  # characters; what is longer is no word of a language, and may break within
_SOURCE_LINE = 100  # characters
_LIGATURES = {"--", "''", "``", "!`", "?`"}
_KEPT_TOGETHER = re.compile(r"\S+ = \S+|× \S+|\([^()]{,9}\)")


def broken(text: str, columns: int) -> list[str]:
    """Break a line between its words, and where there is room not around an equals sign or within short brackets."""

    def tied(found: re.Match[str]) -> str:
        return found[0].replace(" ", "\xa0") if len(found[0]) <= columns else found[0]

    words = [" ".join(_pieces(word, columns)) for word in text.split()]
    lines = textwrap.wrap(_KEPT_TOGETHER.sub(tied, " ".join(words)), columns, break_long_words=False)
    return [line.replace("\xa0", " ") for line in lines]


def _pieces(word: str, columns: int) -> list[str]:
    """Cut a name such as a path, after its marks if it has any. An ordinary word stays whole."""
    if len(word) <= max(columns, _LONGEST_WORD):
        return [word]
    pieces = [""]
    for part in re.findall(rf"[^_/.,;=-]{{1,{columns}}}[_/.,;=-]?|.", word):
        if len(pieces[-1] + part) > columns and pieces[-1]:
            pieces.append("")
        pieces[-1] += part
    return pieces


def latex_text(text: str) -> str:
    """Escape text. A character that pdfLaTeX has no glyph for is shown by its code point."""
    words = [
        r"\allowbreak{}".join(map(_latex_word, _pieces(word, _LONGEST_WORD))) for word in with_glyphs(text).split()
    ]
    source = " ".join(words).replace(" = ", "~=~").replace(r"$\times$ ", r"$\times$~")
    return source.replace("[0, 1]", "[0,~1]")


def source_lines(source: str) -> str:
    """Break a paragraph of LaTeX into lines that an editor shows whole."""
    return textwrap.fill(source, _SOURCE_LINE, break_long_words=False, break_on_hyphens=False)


def with_glyphs(text: str) -> str:
    return "".join(own if _has_glyph(own) or own.isspace() else f"[U+{ord(own):04X}]" for own in text)


def _latex_word(word: str) -> str:
    source = ""
    for piece in map(_latex_piece, re.findall(f"[{_RAISED}]+|.", word)):
        source += "{}" + piece if source[-1:] + piece[0] in _LIGATURES else piece
    return source


def _has_glyph(character: str) -> bool:
    if character in _LATEX or character in _MATH or character in _RAISED:
        return True
    if _SYMBOL.match(character):
        return _has_glyph(_upright(character))
    return ord(character) <= _LAST_GLYPH and character.isprintable() and character not in _IN_NO_FONT


def _upright(symbol: str) -> str:
    return unicodedata.normalize("NFKC", symbol)


def _latex_piece(piece: str) -> str:
    if piece[0] in _RAISED:
        return f"$^{{{_upright(piece).replace('−', '-')}}}$"
    if _SYMBOL.match(piece) or piece in _MATH:
        return f"${_MATH.get(_upright(piece), _upright(piece))}$"
    if piece in _ONLY_IN_T1:
        return rf"{{\fontencoding{{T1}}\selectfont {piece}}}"
    return _LATEX.get(piece, piece)


def html_text(text: str) -> Markup:
    """Escape text. Symbols become italics, for which every browser has a font."""
    return Markup(_SYMBOL.sub(lambda found: f"<i>{_upright(found[0])}</i>", str(escape(text))))


def markdown_text(text: str) -> str:
    text = re.sub(r"([\\`*_\[\]|$~])", r"\\\1", text).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return _SYMBOL.sub(lambda found: f"*{_upright(found[0])}*", text)


def upright_text(text: str) -> str:
    """Make the symbols ordinary letters, for a place that can have no markup."""
    return _SYMBOL.sub(lambda found: _upright(found[0]), text)
