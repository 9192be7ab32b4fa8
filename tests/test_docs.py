import re
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_worked_example_brings_the_dial_to_zero():
    text = (ROOT / "docs/large-spaces.md").read_text()
    names = {}
    exec(re.search(r"```python\n(.*?)```", text, re.DOTALL)[1], names)
    assert abs(names["observation"][0]) < 0.1


def test_links_between_pages_resolve():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), (page.name, target)
