"""Where Markdown code starts and ends. Code that is never closed still counts as code."""

import re

# A branch that reads far either matches or can fail only once a line, so a scan is linear.
CODE = re.compile(
    r"""
    (?: (?: (?<!`) (?P<ticks>`{3,}+) (?! (?<=\w[ ]```) [ ]\w )  # but not "type ``` first"
          | ^[ \t]*+ (?P<tildes>~{3,}+) (?![^\n]*~~) )
        (?P<info> (?:(?!```)[^\n])*+ ) $
        (?P<body> (?s:.*?) )
        (?: (?P<closer> ^[ \t]*+ (?(ticks)(?P=ticks)`*+|(?P=tildes)~*+) (?![A-Za-z])
                      | (?<![`~]) (?(ticks)(?P=ticks)`*+|(?!)) (?=[ \t\r]*+$) )
          | \Z )
      | (?<!`) (?P<span>`++) [^\n]*? (?<!`) (?P=span) (?!`)
        # One backtick that stands alone, or for an apostrophe, opens nothing.
      | (?<!`) (?P<unclosed> (?: `` | (?<![A-Za-z0-9]) `(?=\S) ) [^\n]*+ ) )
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
