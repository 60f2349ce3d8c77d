import os
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.consoles import Console
from tests.support.scenes import HOSTILE, HOSTILE_SHOWN, Scene, hold_many
from tests.support.servers import eventually, find_program

PHONE = {"width": 360, "height": 700}


@pytest.fixture(scope="module")
def scene(redis_url):
    with Scene(redis_url, "browsed") as scene:
        scene.every_kind(HOSTILE)
        scene.deadlock(f"a {HOSTILE}", "b", "c")
        hold_many(scene.client, 120)
        yield scene


@pytest.fixture(scope="module")
def console(tmp_path_factory, scene, redis_url):
    directory = tmp_path_factory.mktemp("console")
    with Console(directory, "--url", redis_url, "--namespace", "browsed") as console:
        yield console


@pytest.fixture(scope="module")
def browser(console):
    """Playwright runs an event loop on this thread, so it starts after the scene has been set."""
    expect.set_options(timeout=30_000)
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=find_program("chromium"), args=quiet)


@pytest.fixture(scope="module")
def tab(browser, console):
    """Signed in by the printed link. It must raise no error or dialog, and ask nobody else."""
    with browser.new_context(base_url=console.url, color_scheme="light") as context:
        page, complaints, asked = context.new_page(), [], []
        page.on("pageerror", lambda error: complaints.append(str(error)))
        page.on("dialog", lambda dialog: complaints.append(dialog.message))
        page.on("console", lambda line: "401" in line.text or complaints.append(line.text))
        page.on("request", lambda request: asked.append(request.url))
        page.goto(console.link)
        expect(page.get_by_role("heading", name="Overview")).to_be_visible()
        assert console.token not in page.url
        yield page
    assert not complaints
    assert all(url.startswith(console.url) and console.token not in url for url in asked)


@pytest.fixture
def page(tab):
    tab.set_viewport_size({"width": 1280, "height": 800})
    tab.goto("/")
    return tab


def test_the_token_is_left_nowhere_and_is_asked_for_after_signing_out(page, console):
    assert console.token not in page.content() + str(page.context.cookies())
    assert page.evaluate("document.cookie") == ""
    page.get_by_role("button", name="Sign out").click()
    page.goto("/nodes")
    for token in ("wrong", console.token):
        page.get_by_label("Token").fill(token)
        page.get_by_role("button", name="Sign in").click()
        expect(page.get_by_text("not the token" if token == "wrong" else "primary")).to_be_visible()


def test_every_page_keeps_text_as_text_and_fits_a_phone(page, scene):
    keys = [key for key in scene.inspector.list_keys().keys if HOSTILE in key.name]
    assert len(keys) >= 10  # A few of the scene's keys are short-lived.
    page.set_viewport_size(PHONE)
    page.goto("/clients")
    process = page.locator("main a", has_text=f"{os.getpid()}").get_attribute("href")
    paths = ["/", "/keys", "/clients", process, "/deadlocks", f"/keys?{urlencode({'q': 'img'})}"]
    for path in [*paths, *(f"/key?{urlencode({'key': key.key})}" for key in keys)]:
        page.goto(path)
        expect(page.locator("main")).to_contain_text(HOSTILE_SHOWN)
        assert page.locator("main img").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"], path


def test_filtering_and_paging_lead_to_a_keys_holders_and_waiters(page):
    page.get_by_role("link", name="Keys", exact=True).click()
    page.get_by_label("Filter").fill("LOCK:N")
    expect(page.locator(".pager")).to_contain_text("1–50 of 120")
    page.get_by_role("link", name="Last").click()
    expect(page.locator(".pager")).to_contain_text("101–120 of 120")
    page.get_by_label("Filter").fill("lock <img")
    page.get_by_label("Kind").select_option("lock")
    expect(page.locator("tbody tr")).to_have_count(1)
    page.locator("tbody a").click()
    expect(page.locator("#holders")).to_contain_text("thread MainThread")
    expect(page.locator("#waiters tbody tr")).to_contain_text(["thread first", HOSTILE_SHOWN])


def test_a_deadlock_is_drawn_in_the_order_of_its_cycle(page):
    page.get_by_role("link", name="See who is stuck").click()
    expect(page.locator(".ring .waiter")).to_have_count(3)
    names = [text[0] for text in page.locator(".ring .name").all_text_contents()]
    assert names[0] + names[2] + names[1] in "abcab"  # Right, left, right, as rows are read.


def test_the_overview_is_live_and_has_two_themes(page, scene):
    figure, line = page.locator(".chart.keys strong"), page.locator(".chart.keys .line")
    count, path = int(figure.text_content()), line.get_attribute("d")
    for number in range(20):  # More than the scene's short-lived keys, which may go meanwhile.
        scene.client.atomic_int(f"fresh{number}").set(1)
    eventually(lambda: int(figure.text_content()) > count, "the new keys")
    assert line.get_attribute("d") != path
    light, dark = "rgb(245, 246, 248)", "rgb(13, 16, 21)"
    expect(page.locator("body")).to_have_css("background-color", light)
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", dark)
    page.get_by_label("Switch between light and dark").click()
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", light)
