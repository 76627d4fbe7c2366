"""Every page in Chromium. Any console error, broken picture or outside request fails a test."""

import os
import re
import shutil

import pytest
from browser import DESKTOP, PHONE, Visit, chromium
from playwright.sync_api import expect
from small_archive import ISSUES, MARKUP, ROUTE

from iceblink.web.site import publish

pytestmark = pytest.mark.xdist_group("web")  # One worker, so one browser.
PAGES = ["/", "/api"]
PAGES += [f"/products/{name}{page}" for name in ISSUES for page in ("", "/skill", "/origin")]
PAGES += ["/products/carbon?issued=2025-09&at=70,2", "/products/visibility?issued=2025-10-09"]
expect.set_options(timeout=120_000)


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if not shutil.which("chromium"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not installed")
    with chromium(tmp_path_factory.mktemp("browser")) as running:
        yield running


@pytest.fixture(scope="module")
def tab(browser):
    return browser.new_page(viewport=PHONE)


@pytest.fixture
def visit(tab, client):
    with Visit(tab, client) as visiting:
        yield visiting
    assert visiting.faults == []


@pytest.mark.parametrize("path", PAGES)
def test_each_page_loads_cleanly_is_marked_and_fits(visit, path):
    visit.open(path)
    page = visit.page
    assert page.title().startswith("SIMULATED") and page.locator(".simulated").is_visible()
    assert page.locator("figure:has(img)").count() * 2 == page.locator("figcaption a").count()
    for size in (DESKTOP, PHONE):
        page.set_viewport_size(size)
        assert not visit.overflows()


def test_the_visit_notices_what_it_should(visit):
    visit.open("/products/sea-ice?target=nort")
    assert "did you mean north?" in visit.page.locator("main").inner_text()
    visit.page.evaluate("document.body.innerHTML = '<img src=/static/none.png>'")
    visit.page.evaluate("fetch('/health').catch(() => {})")
    visit.page.wait_for_function("() => document.images[0].complete")
    faults, visit.faults[:] = " ".join(visit.faults), []
    assert "404" in faults and "Content Security Policy" in faults


def test_names_stay_text(visit):
    visit.open("/")
    assert MARKUP in visit.page.locator(".alerts").first.inner_text()
    visit.open(f"/products/visibility?target={ROUTE.target}")
    assert visit.page.locator("#series option:checked").inner_text() == MARKUP
    assert visit.page.locator("main img:not(figure img)").count() == 0


def test_the_map_steps_through_72_hours(visit):
    visit.open("/products/visibility")
    image = visit.page.locator("#maps img")
    visit.page.get_by_label("Later step").click()
    expect(image).to_have_attribute("alt", re.compile(r"\+24 hours"))
    visit.page.get_by_label("Valid time").press("End")
    expect(image).to_have_attribute("alt", re.compile(r"\+72 hours"))
    expect(image).to_have_js_property("complete", True)
    assert "valid=2025-10-13" in visit.page.locator("#maps figcaption a").last.get_attribute("href")


def test_a_point_gets_its_timeline_or_the_reason_why_not(visit):
    visit.open("/products/visibility")
    for point, shown in {"71N 62E": "70°N 60°E", "70,180": "on land", "40,0": "outside"}.items():
        visit.page.get_by_label("Point").fill(point)
        with visit.page.expect_navigation():
            visit.page.get_by_label("Point").press("Enter")
        assert shown in visit.page.locator("#series figure").inner_html()


def test_a_fifth_product_has_pages_with_its_past_issues_and_skill(visit, river, client_of):
    visit.client, page = client_of(river), visit.page
    visit.open("/")
    assert "3 hindcasts (too few to judge): CRPS" in page.locator(".trust").inner_text()
    page.get_by_role("link", name="Ob", exact=True).click()
    with page.expect_navigation():
        page.get_by_label("Issue").select_option("2019-12-01")
    assert "Ob. Operational hindcast of Dec 2019" in page.locator("#series img").get_attribute(
        "alt"
    )
    assert "Observed" in page.locator("#series thead").first.inner_text()
    with page.expect_navigation():
        page.get_by_role("link", name="Data and model").click()
    assert "discharge monthly" in page.locator("main").inner_text()


def test_the_static_copy_works_from_its_folder(visit, river, tmp_path):
    publish(river, folder := tmp_path / "site")
    pages = list(folder.glob("*.html"))
    assert len(pages) == 6
    for path in pages:
        visit.open(path.as_uri())
        links = visit.page.evaluate("[...document.links].map(a => a.getAttribute('href'))")
        assert all((folder / link.partition("#")[0]).is_file() for link in links)
        assert visit.page.locator("form").count() == 0
