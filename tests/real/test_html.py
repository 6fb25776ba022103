"""The page of `idalloc audit --format html`, in Chromium."""

import os
from pathlib import Path

import pytest

from lab.browser import Browser
from lab.http import Http
from lab.support import write

pytestmark = pytest.mark.full

MARKUP = [
    "<img src=x onerror=document.title=1>",
    '"><script>document.title=1<',
    "' autofocus onfocus='document.title=1",
    "&lt;b&gt; <!-- {style}",
]
REASON = '</td></tr></table></script><script>document.title=1</script><a href="x">'
CHANGES, IDS = "tbody td:nth-child(4)", ".row b"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with Browser(tmp_path_factory.mktemp("profile")) as browser:
        yield browser


@pytest.fixture
def show(browser, idalloc, tmp_path):
    """Opens the audit, which must load nothing and log nothing, not even a blocked request."""

    def show(fragment=""):
        url = write(tmp_path / "audit.html", idalloc("audit", "--format", "html").stdout).as_uri()
        browser.open(url + fragment)
        requests = browser.reported("Network.requestWillBeSent")
        assert [request["request"]["url"] for request in requests] == [url]
        assert browser.reported("Log.entryAdded") == []
        assert browser.reported("Runtime.exceptionThrown") == []
        return browser

    return show


def assign(idalloc, group, *minions):
    idalloc("assign", "--group", group, "--from", "-", stdin="\n".join(minions))


def boxes(page, selector):
    return page.each(selector, "it.getBoundingClientRect().toJSON()")


def test_markup_stays_text(idalloc, show, monkeypatch):
    monkeypatch.setenv("IDALLOC_ACTOR", MARKUP[0])
    for name in MARKUP:
        idalloc("assign", "--group", "zk", name, "--reason", REASON)
    page = show()

    assert page.evaluate("document.title") == "idalloc audit"
    assert page.evaluate("document.querySelectorAll('script, img, a, [autofocus]').length") == 1
    assert page.each(".track .held") == MARKUP
    assert page.each(CHANGES)[1:] == [f"assign {n} to {m}" for n, m in enumerate(MARKUP, start=1)]
    assert set(page.each("tbody td:nth-child(n + 5)")) == {MARKUP[0], REASON}
    for name, story in zip(MARKUP, page.each(".track .held", "it.title"), strict=True):
        assert story.endswith(f"{name}, by {MARKUP[0]}: {REASON}")


def test_the_filter_narrows_timelines_and_records(idalloc, show):
    assign(idalloc, "zk", "zk-a", "zk-b")
    assign(idalloc, "web", "web-a")
    idalloc("release", "--group", "zk", "zk-b", "--reason", "Disk 100% füll")

    page = show("#zk-b")
    assert page.each(CHANGES) == ["assign 2 to zk-b", "release 2 from zk-b"]
    assert page.each(f"section h2, {IDS}") == ["zk", "2"]
    assert page.each("#count") == ["2 of 6"]

    page.evaluate("document.getElementById('filter').focus()")
    page.call("Input.insertText", text=" DISK")
    assert page.each(CHANGES) == ["release 2 from zk-b"]
    for fragment in ("#100%", "#f%C3%BCll"):
        assert show(fragment).each(CHANGES) == ["release 2 from zk-b"]
    assert show("#nobody").each(f"section, {CHANGES}") == []


def test_missing_cooling_and_barred_periods_are_drawn(idalloc, show):
    idalloc.set_group("zk", cooldown="1h")
    idalloc.set_group("keeper", reuse="never")
    assign(idalloc, "zk", "a", "b", "c")
    assign(idalloc, "keeper", "k")
    idalloc("reconcile", "--group", "zk", "--inventory", "-", stdin="a\nc\n")
    idalloc("release", "--group", "zk", "b")
    idalloc("release", "--group", "keeper", "k")
    page = show()

    periods = page.each(".track", "[...it.children].map(bar => bar.className).join(' ')")
    assert periods == ["held barred", "held", "held missing cooling", "held"]
    held, missing, cooling = boxes(page, "[data-group=zk] .row:nth-child(3) button")
    assert held["left"] <= missing["left"] < missing["right"]
    assert missing["right"] == pytest.approx(held["right"], abs=5)
    assert cooling["left"] == pytest.approx(held["right"], abs=5)
    assert len(set(page.each(".track button", "getComputedStyle(it).background"))) == 4

    middle = {"x": missing["x"] + missing["width"] / 2, "y": missing["y"] + missing["height"] / 2}
    for kind in ("mousePressed", "mouseReleased"):
        page.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **middle)
    (chosen,) = page.each(".chosen td:nth-child(4)")
    assert chosen.startswith("mark b")


def test_255_members_fit_two_screens_and_open_out_when_filtered(idalloc, show):
    assign(idalloc, "zk", *(f"zk{n}-".ljust(255, "x") for n in range(1, 256)))
    page = show()
    assert page.each(IDS) == [str(n) for n in range(1, 256)]
    assert boxes(page, "section")[0]["height"] < 2 * page.evaluate("innerHeight")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    (track,) = boxes(show("#zk200-"), ".track")
    assert track["width"] > 0.8 * page.evaluate("innerWidth")


def test_a_large_site_draws_the_groups_that_changed_last(idalloc, show):
    for group in ("old", "new", "newer"):
        idalloc.set_group(group, range="1-4000")
        assign(idalloc, group, *(f"m{n}" for n in range(4000)))
    page = show()
    assert page.each("section h2") == ["new", "newer"]
    assert "no room for a timeline: 1." in page.each(".summary")[-1]


def open_service_page(browser, idalloc, root, width=1200, height=800):
    with Http(root, idalloc, tls=False, reader=(["*"], ["read"])) as service:
        url = service.url.replace("//", f"//anyone:{service.secrets['reader']}@") + "/"
        browser.open(url, width, height)
    assert browser.reported("Runtime.exceptionThrown") == []
    requests = browser.reported("Network.requestWillBeSent")
    assert [request["request"]["url"] for request in requests] == [url]


def test_the_services_page_shows_markup_as_text(browser, idalloc, tmp_path):
    idalloc.set_group("zk", voters=3)
    for number, name in enumerate(MARKUP, start=1):
        place = ["--address", f"10.0.0.{number}", "--zone", MARKUP[number % 2]]
        idalloc("assign", "--group", "zk", *place, "--", name)
    open_service_page(browser, idalloc, tmp_path)
    assert sorted(browser.each("article bdi")) == sorted(MARKUP)
    assert sorted(browser.each("article h3")) == sorted(MARKUP[:2])
    assert browser.evaluate("[document.title, document.images.length]") == ["idalloc", 0]


def test_the_services_page_has_voters_by_zone_above_the_timeline(browser, idalloc, tmp_path):
    """With IDALLOC_TEST_SCREENSHOT=FILE, this also takes the picture for docs/guides/service.md."""
    idalloc.set_group("workers", peers=False)
    for group, kind, zones in (("etcd", "etcd", "abc"), ("zk", "zookeeper", "abcab")):
        idalloc.set_group(group, kind=kind, voters=3)
        for number, zone in enumerate(zones, start=1):
            place = ["--address", f"{group}{number}.example.com", "--zone", f"eu-west-1{zone}"]
            idalloc("assign", "--group", group, f"{group}-{number}", *place)
        idalloc("roster", "settle", "--group", group, "--force")
    idalloc("assign", "--group", "workers", "--from", "-", stdin="w1\nw2\n")
    listing = "minion,state\nzk-1,alive\nzk-2,terminated\nzk-3,alive\nzk-4,alive\nzk-5,alive\n"
    idalloc("reconcile", "--group", "zk", "--inventory", "-", stdin=listing)
    open_service_page(browser, idalloc, tmp_path, height=860)

    assert browser.each("article.unwell h2") == ["zk needs attention"]
    assert browser.each("article.unwell .zones > div:nth-child(2) bdi") == ["zk-2", "zk-5"]
    assert browser.each(".is-gone bdi") == ["zk-2"]
    bottoms = browser.each("article", "it.getBoundingClientRect().bottom")
    assert max(bottoms) < min(browser.each("section", "it.getBoundingClientRect().top"))
    if file := os.environ.get("IDALLOC_TEST_SCREENSHOT"):
        Path(file).write_bytes(browser.screenshot())
