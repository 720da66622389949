"""Rows to report on, and a reader of the page that needs no browser."""

import re
from html import unescape

import numpy as np
from scipy.special import expit

ROWS = 6000
RNG = np.random.default_rng(0)
USER, SETS = RNG.integers(0, 200, ROWS), RNG.choice(["validation", "test"], ROWS)
LOGIT, NOISE = RNG.normal(size=(2, ROWS))
Y, LATER = RNG.random(ROWS) < expit(LOGIT), SETS == "test"
# The rarer a user's positives, the lower all of their scores.
HABIT = RNG.normal(scale=2, size=200)[USER]
HABIT_Y = RNG.random(ROWS) < expit(HABIT + LOGIT / 2)
# The baseline is fourth best, and the best comes fifth.
SIX = {
    name: LOGIT + noise * RNG.normal(size=ROWS)
    for name, noise in zip("abcdef", [1.2, 0.8, 2.5, 2, 0, 0.5], strict=True)
}


def text_of(html):
    bare = re.sub(r"(?s)<(style|svg)\b.*?</\1>|<wbr>", "", html)
    return " ".join(unescape(re.sub("<[^>]*>", " ", bare)).replace("\N{MINUS SIGN}", "-").split())


def first_screen(page):
    return page.html.partition("<section")[2].partition("</section>")[0]


def tables(page):
    """Each table by the first words of its heading, as the cells of each line by its name."""
    found = {}
    for table in re.findall(r"(?s)<table.*?</table>", page.html):
        head, _, body = table.partition("</thead>")
        rows = [re.findall(r"(?s)<t[hd]\b.*?</t[hd]>", row) for row in body.split("</tr>")[:-1]]
        found[text_of(re.split("<small>|</th>", head)[0])] = {
            text_of(name.partition("<small>")[0]): [*map(text_of, cells)] for name, *cells in rows
        }
    return found


def attention(page):
    return [check.title for check in page.checks if check.status == "attention"]
