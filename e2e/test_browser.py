"""The demo in real Chromium: each person's question, and every kind of page under axe-core."""

import re
import shutil
from urllib.parse import urlsplit

import pytest
from harness import AXE_SCRIPT, PATIENCE_SECONDS
from playwright.sync_api import expect, sync_playwright

DESK = {"width": 1440, "height": 900}
PHONE = {"width": 390, "height": 844}


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def open_page(browser, demo, cleanup):
    """Opens a tab, and fails the test on a script error, a blocked resource or an outside request."""
    faults = []

    def on_console(message):
        if message.type == "error" and "404" not in message.text:
            faults.append(message.text)

    def on_request(request):
        if not request.url.startswith((demo.url, "data:")):
            faults.append(request.url)

    def open_page(viewport=DESK, **options):
        context = browser.new_context(
            base_url=demo.url,
            viewport=viewport,
            permissions=["clipboard-read", "clipboard-write"],
            **options,
        )
        cleanup.callback(context.close)
        context.set_default_timeout(PATIENCE_SECONDS * 1000)
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", on_console)
        page.on("request", on_request)
        return page

    yield open_page
    assert faults == []


def path_of(url):
    return urlsplit(url)._replace(scheme="", netloc="").geturl()


def api(demo, url):
    return demo.json("/api/v1" + path_of(url))


def on_first_screen(locator):
    expect(locator.first).to_be_in_viewport()


@pytest.fixture(scope="module")
def innocent(demo):
    """A pull request that the bot blamed for a flake."""
    flakes = (each["latest"] for each in demo.json("/api/v1/flakes")["flakes"])
    pulls = (
        api(demo, failure["pr"]["url"])
        for flake in flakes
        if flake["kind"] == "test"
        for failure in api(demo, flake["history_url"])["sightings"]
        if failure["pr"]
    )
    return next(
        pull
        for pull in pulls
        if pull["verdict"]["label"] == "flaky" and len(pull["builds"]) == 1
    )


@pytest.fixture(scope="module")
def reverted(demo):
    """A real break on several builders, whose culprit was reverted."""
    page = demo.json("/api/v1/incidents?verdict=real")
    while True:
        for each in page["incidents"]:
            if each["reverted"] and each["culprit"] and each["builders"] > 1:
                causes = api(demo, each["culprit"]["url"])["causes"]
                if (causes[0]["incident"] or {}).get("url") == each["url"]:
                    return each
        page = demo.json(path_of(page["older_url"]))


def test_a_blamed_contributor_learns_on_a_phone_that_it_was_not_them(
    open_page, demo, innocent
):
    page = open_page(PHONE)
    page.goto("/")
    page.get_by_role("searchbox").fill(innocent["github_url"])
    page.keyboard.press("Enter")

    on_first_screen(page.get_by_role("heading", name="not this change"))
    on_first_screen(page.get_by_text("nothing for you to do"))
    on_first_screen(page.locator(".reasons li"))
    page.get_by_role("button", name="Copy reply as Markdown").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    reply = page.evaluate("navigator.clipboard.readText()")
    assert reply.startswith(f"**{innocent['summary']}**")
    assert f"{demo.url}/pr/{innocent['number']}" in reply

    page.locator(".sources a").first.click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("Build")


def test_a_reviewer_sees_what_broke_where_and_that_it_is_reverted(open_page, reverted):
    page = open_page()
    page.goto(reverted["culprit"]["url"])
    on_first_screen(page.get_by_role("heading", name="This change"))
    on_first_screen(page.get_by_text(f"reverted by {reverted['remedy']['text']}"))

    page.get_by_role("link", name="Incident on").first.click()
    on_first_screen(page.get_by_role("heading", name="broke"))
    for name in ["Culprit", "Range", "Revert"]:
        on_first_screen(page.get_by_role("term").filter(has_text=name))
    on_first_screen(page.locator(".decisive"))
    expect(page.locator("#where .grid svg")).to_have_count(reverted["builders"])


def test_a_bots_owner_sees_since_when_and_whether_it_is_only_theirs(open_page, demo):
    red = demo.json("/api/v1/builders?state=failing")["builders"][0]
    page = open_page()
    page.goto("/builders")
    page.get_by_label("Name").fill(red["name"])
    expect(page.locator("#builders tbody tr[hidden]")).not_to_have_count(0)
    page.get_by_role("link", name=red["name"], exact=True).click()

    on_first_screen(page.get_by_role("heading", name=re.compile("only here|causes")))
    on_first_screen(page.get_by_role("heading", name="Failing now"))
    for name in ["Red since", "Behind", "False alarms"]:
        on_first_screen(page.get_by_role("term").filter(has_text=name))
    on_first_screen(page.get_by_role("heading", name="By worker"))
    on_first_screen(page.get_by_role("link", name="RSS"))
    expect(page.locator("link[rel=alternate]").first).to_have_attribute(
        "href", path_of(red["url"]) + "/feed.xml"
    )


def test_the_keeper_of_the_tree_sees_what_is_broken_and_how_fresh_that_is(
    open_page, demo
):
    broken = demo.json("/api/v1/tree")["broken"]
    assert any(each["state"] == "open" for each in broken)

    page = open_page()
    page.goto("/")
    on_first_screen(page.get_by_role("heading", level=1, name="open"))
    on_first_screen(page.get_by_text("newest build").filter(has_text="ago"))
    on_first_screen(page.get_by_text("made up"))
    expect(page.locator("#broken li")).to_have_count(len(broken))
    on_first_screen(page.locator("#broken .blame a"))


def test_pages_are_complete_without_javascript(open_page, innocent):
    page = open_page(java_script_enabled=False)
    page.goto(f"/pr/{innocent['number']}")
    expect(page.get_by_role("button", name="Copy")).to_have_count(0)
    page.get_by_text("Show the reply").click()
    assert innocent["summary"] in page.get_by_role("textbox").input_value()

    page.goto(f"/builders/{innocent['builds'][0]['builder']}")
    page.get_by_label("Verdict", exact=False).last.select_option("flaky")
    page.get_by_role("button", name="Filter").click()
    assert "verdict=flaky" in page.url
    assert set(page.locator("#builds td .mark").all_inner_texts()) == {"flaky"}


def test_a_decisive_line_leads_to_its_place_in_the_log(open_page, innocent):
    page = open_page()
    page.goto(innocent["builds"][0]["url"])
    page.locator(".decisive a").first.click()
    on_first_screen(page.locator(".log .key:target"))


def test_a_pasted_crash_has_been_seen_before(open_page, demo):
    report = demo.json("/api/v1/reports")["reports"][0]
    page = open_page()
    page.goto("/search")
    page.get_by_label("A log or a crash").fill(
        demo.text(path_of(report["url"]) + "/raw")
    )
    page.get_by_role("button", name="Seen before?").click()
    on_first_screen(page.get_by_text("seen before", exact=True))


@pytest.fixture(scope="module")
def every_kind(demo, innocent, reverted):
    """One address for each kind of page."""
    incident = api(demo, reverted["url"])
    build = api(demo, incident["first_build"]["url"])
    flake = api(demo, innocent["causes"][0]["history_url"])
    return [
        "/",
        "/builders",
        "/workers",
        demo.json("/api/v1/workers")["workers"][0]["url"],
        build["builder"]["url"],
        build["builder"]["url"] + "?show=all",
        build["link"]["url"],
        build["logs"][0]["url"],
        innocent["link"]["url"],
        innocent["link"]["url"] + "?at=now",
        innocent["commits"][0]["link"]["url"],
        reverted["culprit"]["url"],
        reverted["remedy"]["url"],
        "/incidents",
        reverted["url"],
        incident["history_url"],
        flake["url"],
        flake["failure"]["test"]["url"],
        "/flakes",
        "/accuracy",
        "/reports",
        demo.json("/api/v1/reports")["reports"][0]["url"],
        "/search",
        "/search?q=llvm",
        "/status",
        "/feeds",
        "/pr/1",
    ]


@pytest.mark.parametrize(
    ("scheme", "viewport"),
    [("light", DESK), ("dark", DESK), ("light", PHONE), ("dark", PHONE)],
    ids=["light", "dark", "light-phone", "dark-phone"],
)
def test_no_page_has_a_serious_violation_or_scrolls_sideways(
    open_page, every_kind, scheme, viewport
):
    page = open_page(viewport, color_scheme=scheme)
    page.add_init_script(path=AXE_SCRIPT)
    found = []
    for address in every_kind:
        page.goto(address)
        run = "axe.run({resultTypes: ['violations'], preload: false})"
        found += [
            (address, violation["id"], violation["nodes"][0]["html"])
            for violation in page.evaluate(run)["violations"]
            if violation["impact"] in ("serious", "critical")
        ]
        if page.evaluate("document.documentElement.scrollWidth > innerWidth"):
            found.append((address, "scrolls sideways", ""))
    assert found == []


def test_the_name_filter_outlasts_back_sorting_and_enter(demo, open_page):
    builders = demo.json("/api/v1/builders")["builders"]
    name = max((each["name"] for each in builders), key=len)
    page = open_page()
    box, rows = page.get_by_label("Name"), page.locator("#builders tbody tr:visible")

    def expect_filtered():
        expect(box).to_have_value(name)
        expect(rows).to_have_count(1)

    page.goto("/builders")
    box.fill(name)
    page.get_by_role("link", name=name, exact=True).click()
    expect(page.get_by_role("heading", name=name, exact=True)).to_be_visible()
    page.go_back()
    expect_filtered()
    with page.expect_navigation():
        page.locator("#builders thead a").last.click()
    expect_filtered()
    box.press("Enter")
    expect_filtered()
    box.fill("no such builder")
    expect(page.get_by_text("No builder matches.")).to_be_visible()
    box.fill("")
    expect(rows).to_have_count(len(builders))

    page.goto(f"/builders?q={name}")
    expect_filtered()
    box.fill("")
    expect(rows).to_have_count(len(builders))


def test_typing_over_the_words_of_a_link_loses_no_key(demo, open_page):
    builders = demo.json("/api/v1/builders")["builders"]
    name = max((each["name"] for each in builders), key=len)
    page = open_page()
    page.goto("/builders?q=clang")
    loads: list[str] = []
    page.on("request", lambda request: loads.append(request.url))
    box = page.get_by_label("Name")
    box.select_text()
    page.keyboard.type(name, delay=5)
    expect(box).to_have_value(name)
    expect(page.locator("#builders tbody tr:visible")).to_have_count(1)
    assert [url for url in loads if "/builders" in url] == []


def test_back_shows_the_filter_of_the_rows_that_it_shows(demo, open_page):
    page = open_page()
    page.goto("/builders")
    state = page.get_by_role("combobox", name="State")
    state.select_option("passing")
    with page.expect_navigation():
        page.get_by_role("button", name="Filter").click()
    expect(state).to_have_value("passing")
    page.go_back()
    expect(page.locator("#builders .mark.real").first).to_be_visible()
    expect(state).to_have_value("")


def test_the_paste_box_keeps_its_text_when_the_base_is_wrong(open_page):
    page = open_page(PHONE)
    page.goto("/search")
    text = "\nFAIL: LLVM :: a.ll (1 of 2)\n"
    page.get_by_label("A log or a crash").fill(text)
    page.get_by_label("The commit that the run stands on").fill("main")
    page.get_by_role("button", name="Seen before?").click()
    on_first_screen(page.get_by_role("alert").filter(has_text="7 digits"))
    expect(page.get_by_label("A log or a crash")).to_have_value(text)
