"""The page, in Chromium. With MUSTER_SCREENSHOTS naming a folder, each test leaves its pictures there."""

import os
import re
import shutil
import signal
import site
import subprocess
from pathlib import Path

import pytest
from fitting import Trainer
from harness import PATIENCE, Client, Site
from web_rig import ONE_TO_FIVE, Web

from bench.scripts.web.photograph import photograph, two
from tools import browser
from tools.paths import ROOT

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def playwright():
    site.addsitedir(next(browser.python().parent.parent.glob("lib/*/site-packages")))
    from playwright import sync_api

    sync_api.expect.set_options(timeout=1000 * PATIENCE / 4)
    return sync_api


@pytest.fixture(scope="module")
def expect(playwright):
    return playwright.expect


@pytest.fixture(scope="module")
def chromium(playwright, tmp_path_factory):
    film = tmp_path_factory.mktemp("camera") / "two.mjpeg"
    film.write_bytes(photograph(two()))
    camera = [
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-video-capture={film}",
        "--deny-permission-prompts",
    ]
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=browser.chromium(), args=[*browser.ISOLATION, *camera])


@pytest.fixture
def page(chromium):
    """It fails the test if a script throws, if the content policy is broken, or if a dialog opens."""
    page = chromium.new_page(viewport={"width": 1280, "height": 800})
    faults = []
    page.on("pageerror", lambda fault: faults.append(fault))
    page.on("dialog", lambda dialog: faults.append(dialog.message))
    page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
    yield page
    page.context.close()
    assert faults == []


@pytest.fixture
def five(local, tensorflow_python):
    (local.folder / "two.jpg").write_bytes(photograph(two()))
    return Web.open_lab(local, tensorflow_python, "--workers", "5", "--camera", "worker-1=cat two.jpg")


def look(page, name):
    """Checks that the view fits a phone, and takes its pictures."""
    folder = os.environ.get("MUSTER_SCREENSHOTS")
    for suffix, width, scheme in [("-phone", 375, "dark"), ("-dark", 1280, "dark"), ("", 1280, "light")]:
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(color_scheme=scheme)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        if folder:
            page.screenshot(path=Path(folder, f"{name}{suffix}.png"), full_page=True)


def visit(page, view):
    page.get_by_role("link", name=view, exact=True).click()


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def choose(page, name):
    page.get_by_role("radio", name=name, exact=True).check()


def run_one_to_five(page, expect, web, digit):
    """By the keyboard alone, in both modes."""
    expect(page.get_by_text(re.compile(r"\d /s"))).to_have_count(5)
    page.get_by_label("Computations for worker-0").focus()
    page.keyboard.press("Control+A")
    for count in ONE_TO_FIVE.values():
        page.keyboard.type(str(count))
        page.keyboard.press("Tab")
    page.keyboard.press("Tab")
    for number, (mode, place) in enumerate([("between-graph", "address"), ("in-graph", "server")], 1):
        page.keyboard.press("Enter")
        run = page.get_by_role("article", name=f"Run {number}")
        expect(run).to_contain_text(mode)
        for name, device in web.devices().items():
            share = run.locator(f"[data-device={name}]")
            expect(share.locator(".answers li")).to_have_text([digit] * ONE_TO_FIVE[name])
            expect(share.locator(".address")).to_have_text(device[place])
            for part in ("transfer", "prepare", "compute"):
                expect(share.locator(f"rect.{part}")).to_have_count(ONE_TO_FIVE[name])
        page.keyboard.press("ArrowRight")
    assert len({device["server"] for device in web.devices().values()}) == 5


def move_a_step(page, expect):
    visit(page, "Graph")
    page.get_by_role("button", name=re.compile(r"^level: .* on worker-0 \(CPU:0\)$")).click()
    page.get_by_label("To device").select_option("worker-3")
    press(page, "Move and run again")
    expect(page.get_by_role("button", name=re.compile(r"^level: .* on worker-3 \(CPU:0\)$"))).to_be_visible()
    expect(page.get_by_role("button", name=re.compile(r"^invert: .* on worker-0 \(CPU:0\)$"))).to_be_visible()
    expect(page.locator(".arrow.crossing")).to_have_count(2)


def test_page_runs_on_the_devices_asked_for_and_moves_a_node(page, expect, five):
    page.goto(five.link)
    look(page, "first")
    run_one_to_five(page, expect, five, "3")
    move_a_step(page, expect)
    page.get_by_role("button", name=re.compile("^Softmax:", re.IGNORECASE)).click()
    page.get_by_label("To device").select_option("worker-1")
    press(page, "Move and run again")
    expect(page.get_by_role("button", name=re.compile(r"Softmax on worker-1 \(CPU:0\)$"))).to_be_visible()
    press(page, "Unfold level")
    expect(page.get_by_role("button", name=re.compile(r"MaxPool on worker-3"))).to_have_count(4)
    look(page, "unfolded")

    page.reload()
    visit(page, "Schedule")
    expect(page.get_by_role("article", name="Run 4").locator(".answers li")).to_have_text(["3"] * 15)
    press(page, "Remove run 1")
    choose(page, "Round-robin")
    press(page, "Run")
    expect(page.get_by_role("article", name="Run 5").locator("[data-device=worker-4] .answers li")).to_have_count(3)
    expect(page.get_by_role("article")).to_have_count(4)


def test_page_recognizes_a_digit_from_each_source(page, expect, five):
    page.goto(five.link + "#input")
    verdict = page.get_by_label("Recognized as")
    expect(verdict).to_have_text("3")
    choose(page, "My camera")
    expect(page.get_by_role("alert")).to_contain_text("the camera was refused")

    def draw_seven():
        choose(page, "Drawing")
        corner = page.get_by_label("Drawing pad").bounding_box()
        page.mouse.move(corner["x"] + 140, corner["y"] + 70)
        page.mouse.down()
        for x, y in [(290, 70), (200, 280)]:
            page.mouse.move(corner["x"] + x, corner["y"] + y, steps=4)
        page.mouse.up()
        expect(verdict).to_have_text("7")

    draw_seven()
    page.context.grant_permissions(["camera"])
    choose(page, "My camera")
    press(page, "Take a picture")
    expect(verdict).to_have_text("2")
    expect(page.get_by_role("img", name=re.compile("^After "))).to_have_count(7)
    expect(page.get_by_role("list", name="Probabilities").get_by_role("listitem")).to_have_count(10)

    mask = page.get_by_role("img", name="After binarize")
    with_ink = mask.get_attribute("src")
    page.get_by_label("Binarization threshold").fill("255")
    expect(mask).not_to_have_attribute("src", with_ink)
    page.get_by_label("Binarization threshold").fill("64")
    expect(mask).to_have_attribute("src", with_ink)

    # While an answer is held up, frames are dropped and no other request is made.
    held = []
    page.route("**/preview", lambda route: held.append(route))
    page.get_by_label("Live").check()
    page.locator("video").evaluate("""async (video) => {
        for (let frame = 0; frame < 10; ++frame) await new Promise((go) => video.requestVideoFrameCallback(go));
    }""")
    assert len(held) == 1
    page.unroute("**/preview")
    expect(page.locator(".tally")).to_have_text(re.compile(r"\d\d+ sent, [1-9]\d* dropped"))
    look(page, "live")

    draw_seven()
    choose(page, "A device")
    press(page, "Take a picture")
    expect(verdict).to_have_text("2")
    draw_seven()
    choose(page, "A device")
    page.get_by_label("Live").check()
    expect(verdict).to_have_text("2")
    (five.client.folder / "two.jpg").rename(five.client.folder / "moved.jpg")
    expect(page.get_by_role("alert")).to_contain_text("the camera of worker-1: `cat two.jpg` failed")
    expect(page.get_by_label("Live")).not_to_be_checked()
    draw_seven()
    choose(page, "File")
    page.get_by_label("Image file").set_input_files({"name": MARKUP, "mimeType": "image/png", "buffer": b"text"})
    expect(page.get_by_role("alert")).to_contain_text(f"{MARKUP} is not an image")
    page.get_by_label("Image file").set_input_files(five.client.folder / "moved.jpg")
    expect(verdict).to_have_text("2")
    expect(page.get_by_role("alert")).to_have_count(0)


def test_page_says_what_went_wrong_and_keeps_working(page, expect, five):
    page.goto(five.link)
    expect(page.get_by_text(re.compile(r"\d /s"))).to_have_count(5)
    count = page.get_by_label("Computations for worker-2")
    for text in ("-1", "99999999999", "many"):
        count.fill(text)
        press(page, "Run")
        expect(page.get_by_role("alert")).to_contain_text(re.compile(f'the count for worker-2 cannot be "?{text}'))

    count.fill("900")
    worker = five.worker(2)
    os.kill(worker, signal.SIGSTOP)
    with page.expect_request("**/runs"):
        press(page, "Run")
    # Once a later request has been answered, the run has begun.
    with page.expect_response("**/lab"):
        pass
    os.kill(worker, signal.SIGKILL)
    run = page.get_by_role("article", name="Run 1")
    expect(run.get_by_role("alert")).to_contain_text("worker-2 was lost")
    expect(run).to_contain_text("4 of 904 answers")
    count.fill("0")
    choose(page, "In-graph")
    press(page, "Run")
    expect(page.get_by_role("article", name="Run 2").locator(".answers li")).to_have_text(["3"] * 4)
    look(page, "lost")

    five.close()
    expect(page.get_by_role("alert").first).to_contain_text("Muster does not answer")


def test_page_follows_and_stops_a_job(page, expect, local):
    web = Web.open(local)
    page.goto(web.link)
    expect(page.get_by_text("There are no jobs yet")).to_be_visible()
    look(page, "no-jobs")
    visit(page, "Schedule")
    expect(page.get_by_text("This view needs a model")).to_be_visible()
    visit(page, "Jobs")

    failed = local.shell(f"echo '{MARKUP}' >&2; exit 3", expect=3).id
    script = f"""
        seq -f "step %g of worker $MUSTER_INDEX" 3000; echo weights > '{MARKUP}'
        until test -e go; do sleep 0.1; done; echo '{MARKUP}'; exec sleep 600
        """
    job_id = local.detach(script, "--workers", "2")
    expect(page.get_by_role("row").filter(has_text=job_id)).to_contain_text("running")
    look(page, "jobs")
    visit(page, job_id)
    log = page.get_by_label("Lines of the log")
    expect(page.get_by_text("6,000 lines")).to_be_visible()
    local.write("go", "")
    expect(log.get_by_text(MARKUP)).to_have_count(2)
    look(page, "following")
    expect(page.get_by_role("button", name="Following")).to_be_visible(timeout=3000)
    log.press("Home")
    expect(log.locator(".text").first).to_have_text(re.compile("^step 1 of"))
    page.get_by_label("Task", exact=True).focus()
    page.get_by_label("Task", exact=True).select_option("worker-1")
    page.get_by_label("Search the log").fill("STEP 1234 ")
    expect(log.locator(".text")).to_have_text(["step 1234 of worker 1"])
    expect(page.get_by_role("img", name=re.compile("(CPU|Memory) over time"))).to_have_count(2)
    expect(page.get_by_role("list", name="Phases")).to_contain_text(re.compile("queued.*preparing.*running"))

    press(page, "Stop")
    press(page, "Yes, stop")
    expect(page.get_by_role("heading", level=1)).to_contain_text("stopped")
    local.check_ended(job_id, "stopped")
    with page.expect_download() as download:
        visit(page, MARKUP)
    assert Path(download.value.path()).read_text() == "weights\n"

    page.goto(f"{web.link}#jobs/{failed}")
    expect(page.get_by_role("alert")).to_contain_text(re.compile(f"worker-0 on .* code 3.*{re.escape(MARKUP)}"))
    look(page, "failed")


def test_page_shows_the_memory_curve_of_fit(page, expect, local, torch_python):
    job_id = Trainer(local, torch_python, "fit_torch.py").run("18M", "convolutions", "cpu", 64).id
    page.goto(f"{Web.open(local).link}#jobs/{job_id}")
    report = page.get_by_role("img", name="Memory over one training step")
    expect(report).to_have_js_property("complete", True)
    assert report.evaluate("(image) => image.naturalWidth") > 0
    look(page, "fit")


@pytest.mark.slow
def test_page_folds_a_resnet(page, expect, local, tensorflow_python):
    export = "import keras; keras.applications.ResNet50(weights=None).export('resnet', verbose=False)"
    subprocess.run([tensorflow_python, "-c", export], cwd=local.folder, check=True)
    web = Web.open(local, "resnet", "--prepare", "resize=224x224", "--python", tensorflow_python).await_devices()
    web.run(photograph(two()), total=1)
    page.goto(web.link + "#graph")
    expect(page.get_by_role("button", name=re.compile("^conv4: "))).to_be_visible()
    assert len(web("lab/runs/1/graph")["nodes"]) > 300
    assert page.locator(".node").count() < 20
    press(page, "Unfold conv2")
    expect(page.get_by_role("button", name=re.compile(r"^conv2_block\d: "))).to_have_count(3)
    look(page, "resnet")


@pytest.mark.slow
def test_page_on_five_ssh_hosts(page, expect, binary, cluster, tensorflow_python, request):
    exports = cluster("five_ssh")
    client = Client(binary, Site.of_cluster(["--on", "ssh"], exports), Path(exports["MUSTER_TEST_CLIENT_DIR"], "page"))
    request.addfinalizer(client.close)
    hosts = ",".join(f"node-{number}" for number in range(1, 6))
    web = Web.open_lab(client, tensorflow_python, "--hosts", hosts, "--cpus", "1")
    page.context.grant_permissions(["camera"])
    page.goto(web.link + "#input")
    choose(page, "My camera")
    press(page, "Take a picture")
    expect(page.get_by_label("Recognized as")).to_have_text("2")
    look(page, "input")
    visit(page, "Schedule")
    run_one_to_five(page, expect, web, "2")
    assert {device["address"] for device in web.devices().values()} == {f"10.77.0.{host}" for host in range(1, 6)}
    choose(page, "Fastest")
    press(page, "Run")
    expect(page.get_by_role("article", name="Run 3")).to_contain_text("15 answers")
    look(page, "schedule")
    press(page, "Remove run 3")
    move_a_step(page, expect)
    look(page, "graph")
    web.close()


@pytest.mark.slow
def test_page_follows_training(page, expect, local, tensorflow_python):
    shutil.copy(ROOT / "examples/mnist.py", local.folder)
    flags = ["--detach", "--workers", "2", "--python", tensorflow_python, "--output-dir", "out"]
    job_id = local.run(*flags, "mnist.py", "--epochs", "1000").out.strip()
    page.goto(f"{Web.open(local).link}#jobs/{job_id}")
    expect(page.get_by_label("Lines of the log")).to_contain_text("epoch 14:", timeout=1000 * PATIENCE)
    expect(page.get_by_role("row", name="worker-1")).to_contain_text(re.compile(r"running[1-9]\d*%[\d.,]+ [MG]iB"))
    look(page, "job")
