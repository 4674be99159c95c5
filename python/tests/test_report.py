"""The report in headless Chromium."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

import evia
from conftest import QUICK, QUICK_FLAGS, TINY, with_gaps

PHONE, DESKTOP = 360, 1280
MARKUP = "<b id=planted>x</b>\"'><img src=x onerror=alert(1)>{{ 7*7 }}&amp;"

# Whatever sticks out of the window, other than within a table that scrolls.
OVERFLOWING = """() => [...document.querySelectorAll('body *:not(.scroll *, svg svg *)')]
    .filter(it => it.getBoundingClientRect().right > innerWidth || it.getBoundingClientRect().left < 0)
    .map(it => it.outerHTML.slice(0, 80))"""
SMALLEST_LABEL = "() => Math.min(...[...document.querySelectorAll('text')].map(it => 12 * it.getScreenCTM().a))"
EMPTY_LAYERS = "() => [...document.querySelectorAll('svg svg path')].filter(it => !it.getBBox().width).length"


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium")
    assert program, "install Chromium"
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
        yield playwright.chromium.launch(executable_path=program, args=flags)


@pytest.fixture
def show(browser):
    """Opens a file, and checks that it is sound at both widths and asks for nothing else."""
    page, troubles = browser.new_page(offline=True), []
    page.on("console", lambda message: troubles.append(message.text))
    page.on("dialog", lambda dialog: troubles.append(dialog.message) or dialog.dismiss())
    page.on("request", lambda it: it.is_navigation_request() or it.url.startswith("data:") or troubles.append(it.url))

    def show(file):
        page.goto(Path(file).resolve().as_uri())
        for width in (PHONE, DESKTOP):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate(OVERFLOWING) == []
            assert page.evaluate(SMALLEST_LABEL) >= 10
        assert page.evaluate("[...document.images].every(it => it.naturalWidth > 0)")
        assert page.evaluate(EMPTY_LAYERS) == 0
        assert troubles == []
        return page

    yield show
    page.close()


def headings(page):
    return page.locator("h2").all_inner_texts()


def test_names_of_files_columns_and_categories_stay_text(cli, show, plants):
    name, long = MARKUP.replace("/", "") + ".csv", "long" * 40
    table = with_gaps(plants).rename(columns={"height": MARKUP, "width": long}).replace("fern", f"</td>{MARKUP}")
    table.to_csv(name, index=False)
    cli(f"train --out run {QUICK_FLAGS}", name)
    page = show("run/report.html")
    assert page.locator("#planted, script, img, b").count() == 0
    assert (page.locator("h1").text_content(), page.title()) == (name, f"{name} · evia")
    assert page.locator("#marginals h3").all_text_contents() == ["species", MARKUP, long, "leaves", "flowers"]
    assert f"</td>{MARKUP}" in page.locator("#marginals .bars span").all_text_contents()
    assert MARKUP in page.locator("#self-check td").all_text_contents()
    assert page.locator("#marginals svg[role=img]").first.get_attribute("aria-label") == MARKUP
    assert len(headings(page)) == 10


def test_images_get_their_pictures_and_the_critic_s_landscape(show, clothes, tmp_path):
    evia.Autoencoder(**TINY).fit(clothes).report(tmp_path / "page.html")
    page = show(tmp_path / "page.html")
    assert headings(page) == ["Samples", "Reconstructions", "Interpolations", "Latent space", "Sampler", "Training"]
    assert page.locator("#latents image").count() == 1
    assert [it.get_attribute("d").count("M") for it in page.locator("#latents path.dots").all()] == [512, 4 * 31]


def test_an_inpainter_has_only_its_completions_and_its_curves(show, clothes, tmp_path):
    model = evia.Autoencoder(preset="inpainter", steps=45, batch_size=4).fit(clothes[:40])
    model.report(tmp_path / "page.html")
    assert headings(show(tmp_path / "page.html")) == ["Reconstructions", "Training"]


def test_awkward_columns_and_a_single_latent_are_drawn(show, tmp_path):
    noise = np.random.default_rng(0).normal(size=(200, 70))
    noise[:, :4] = [7, 1e9, 0, -1e30] + noise[:, :4] * [0, 1e-3, 1e-12, 1e29]
    noise[0, 4] = 1e12
    evia.Autoencoder(**QUICK, latent=1).fit(noise).report(tmp_path / "page.html")
    page = show(tmp_path / "page.html")
    assert page.locator("#marginals figure").count() == 60
    assert "leaves out the last 10 columns" in page.inner_text("#samples")
    assert "NaN" not in page.inner_text("body")


def test_a_notebook_shows_it_in_a_frame_of_its_own(browser, plants):
    model = evia.Imputer(steps=20).fit(plants.rename(columns={"height": MARKUP}))
    page = browser.new_page(offline=True)
    page.set_content(model.report(X=plants[:50].rename(columns={"height": MARKUP}))._repr_html_())
    assert page.locator("body > *").count() == 1
    assert page.frame_locator("iframe").locator("dd").first.inner_text() == "50"
    assert page.frame_locator("iframe").locator("#planted").count() == 0
