"""The manual's pages, whose commands and snippets the tests run."""

import re

from tests.project import CHECKOUT


def text_of(page):
    return (CHECKOUT / page).read_text(encoding="utf-8")


def blocks(page, language):
    return re.findall(rf"(?s)```{language}\n(.*?)```", text_of(page))
