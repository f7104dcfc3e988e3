"""What the manual and the alerts point to is there."""

import re

import pytest

from helpers.harness import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.S)


def links(page):
    return re.findall(r"\]\((?!https?:)([^)]*)\)", prose(page))


def anchors(page):
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
            for heading in re.findall(r"^#+ (.*)", prose(page), re.M)}


def leads_somewhere(page, link):
    name, _, anchor = link.partition("#")
    target = page.parent / name if name else page
    return target.exists() and (not anchor or anchor in anchors(target))


@each_page
def test_links_and_their_anchors(page):
    assert [link for link in links(page) if not leads_somewhere(page, link)] == []


@each_page
def test_files_of_the_tree_that_a_page_names(page):
    folders = "|".join(path.parent.name for path in ROOT.glob("*/CMakeLists.txt"))
    named = re.findall(rf"`((?:{folders}|conf|kernels|platforms|probes|tools)/[\w./-]*)[` ]",
                       prose(page))
    # The worked example of adding a probe is not in the tree.
    assert [name for name in named if "divide" not in name and not (ROOT / name).exists()] == []


def test_the_readme_leads_to_every_page():
    readme, *manual = PAGES
    assert set(manual) <= {ROOT / link.partition("#")[0] for link in links(readme)}


def test_the_runbook_has_an_entry_for_each_alert():
    alerts = (ROOT / "conf/prometheus/gpuvet-alerts.yml").read_text()
    linked = re.findall(r'runbook_url: "?docs/runbook.md#([^"\n]*)', alerts)
    assert len(linked) == alerts.count("- alert:")
    assert set(linked) - anchors(ROOT / "docs/runbook.md") == {"{{ $labels.reason }}"}
