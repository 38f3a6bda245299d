"""Where Markdown code starts and ends. Code that is never closed still counts as code."""

import re

# A branch that reads far either matches or can fail only once a line, so a scan is linear.
CODE = re.compile(
    r"""
    (?=[`~]|^[ \t])  # a quick way past all other characters
    (?:
        # A block. As in Discord, it may open in mid-line, though not in "type ``` first".
        (?: (?<!`) (?P<ticks>`{3,}+) (?! (?<=\w[ ]```) [ ]\w )
          | ^[ \t]*+ (?P<tildes>~{3,}+) (?=[\w+.-]*+[ \r]*+$) )
        (?P<info> (?P<markdown>md|markdown)?+ (?:(?!```)[^\n])*+ ) $
        # Models nest blocks in a Markdown one without lengthening its fence.
        (?P<body> (?s: (?(markdown) (?> ^```[a-z]++$ .*? (?:^```$|\Z) | . )*? | .*? ) ) )
        (?: (?P<closer> ^[ \t]*+ (?(ticks) (?P=ticks)`*+ | (?P=tildes)~*+ ) (?![A-Za-z])
                      | (?<!`) (?P=ticks)`*+ (?=[ \t\r]*+$) )
          | \Z )
        # A span within one line.
      | (?<!`) (?P<span>`++) [^\n]*? (?<!`) (?P=span) (?!`)
        # An unclosed span. One backtick that stands alone, or for an apostrophe, opens none.
      | (?<!`) (?P<unclosed> (?: `` | (?<![A-Za-z0-9]) `(?=\S) ) [^\n]*+ )
    )
    """,
    re.VERBOSE | re.MULTILINE,
)
MASK = "\ufffc"


def code_or(pattern: str) -> re.Pattern[str]:
    """Matches code too, so that a scan steps over it. The group `found` is `pattern`."""
    return re.compile(f"{CODE.pattern}|(?-x:(?P<found>{pattern}))", CODE.flags)


def fence_of(code: re.Match[str]) -> str:
    """The run that opens a block; "" for code inside a line."""
    return code["ticks"] or code["tildes"] or ""


def mask_code(text: str) -> str:
    """The same length of text with its code blanked out, line breaks included."""
    if "`" not in text and "~~~" not in text:
        return text
    return CODE.sub(lambda code: MASK * len(code[0]), text)


def lines_of(text: str) -> list[str]:
    """The lines of the text, where a whole code block counts as part of one line."""
    lines, at = [], 0
    for masked in mask_code(text).split("\n"):
        lines.append(text[at : at + len(masked)])
        at += len(masked) + 1
    return lines
