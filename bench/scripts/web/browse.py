"""Times the page in Chromium, by the page's own clock: `browse.py PART LINK SUBJECT TIMES CHROMIUM [FLAG...]`.

It prints each measure's samples, in milliseconds, as JSON.
"""

import json
import sys

from playwright.sync_api import Page, expect, sync_playwright

# Does something, and waits for the frame after the one in which a condition first holds.
TIMER = """
window.timed = (act, holds) => new Promise((resolve, reject) => {
  setTimeout(() => reject(new Error(`never happened: ${holds}`)), 30000);
  const start = performance.now();
  const observer = new MutationObserver(() => {
    if (!holds()) return;
    observer.disconnect();
    requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - start)));
  });
  observer.observe(document.body, { subtree: true, childList: true, characterData: true });
  act();
});
window.find = (selector) => document.querySelector(selector);
window.longestGap = 0;
window.watchFrames = (before = performance.now()) => requestAnimationFrame(() => {
  const now = performance.now();
  longestGap = Math.max(longestGap, now - before);
  watchFrames(now);
});
"""
CLICK = """() => {
  const before = find('.run');
  return timed(() => find('button[type=submit]').click(), () => find('.run') !== before);
}"""
OPEN = """(id) => timed(() => { location.hash = `jobs/${id}`; },
  () => find('.tally')?.textContent === '1,000,000 lines' && find('#tasks + .note').textContent === '500 running')"""
SCROLL = """(part) => timed(() => { find('.log').scrollTop = part * find('.log').scrollHeight; },
  () => Math.abs(find('.line .place').textContent - part * 1e6) < 1000)"""
SEARCH = """([text, tally]) => timed(
  () => Object.assign(find('[type=search]'), { value: text }).dispatchEvent(new Event('input')),
  () => find('.tally').textContent === tally && find('.log').textContent.includes(text))"""
WARMING_RUNS = 3


def runs(page: Page, picture: str, times: int) -> dict[str, list[float]]:
    page.get_by_role("link", name="Input").click()
    page.get_by_role("radio", name="File").check()
    page.get_by_label("Image file").set_input_files(picture)
    expect(page.get_by_label("Recognized as")).to_have_text("2")
    page.get_by_role("link", name="Schedule").click()
    expect(page.get_by_text("not measured")).to_have_count(0)
    for number in range(5):
        page.get_by_label(f"Computations for worker-{number}").fill(str(number + 1))
    samples: dict[str, list[float]] = {}
    for mode in ("Between-graph", "In-graph"):
        page.get_by_role("radio", name=mode, exact=True).check()
        for _ in range(WARMING_RUNS + times):
            page.wait_for_timeout(200)
            samples.setdefault(mode.lower(), []).append(page.evaluate(CLICK))
            expect(page.locator(".run").first.locator(".answers li")).to_have_text(["2"] * 15)
    return {mode: taken[WARMING_RUNS:] for mode, taken in samples.items()}


def job(page: Page, job_id: str, times: int) -> dict[str, list[float]]:
    expect(page.get_by_role("link", name=job_id)).to_be_visible()
    page.evaluate("watchFrames()")
    opened = page.evaluate(OPEN, job_id)
    page.get_by_label("Lines of the log").focus()
    return {
        "open": [opened],
        "scroll": [page.evaluate(SCROLL, (turn + 1) / (times + 1)) for turn in range(times)],
        "search": [page.evaluate(SEARCH, [f"step {1000 + turn} ", "500 matching lines"]) for turn in range(times)],
        "freeze": [page.evaluate("longestGap")],
    }


part, link, subject, count, chromium, *flags = sys.argv[1:]
expect.set_options(timeout=60_000)
with sync_playwright() as playwright:
    tab = playwright.chromium.launch(executable_path=chromium, args=flags).new_page()
    # A new run's card is then in view, and so is painted.
    tab.set_viewport_size({"width": 1280, "height": 1080})
    tab.add_init_script(TIMER)
    tab.goto(link)
    print(json.dumps({"runs": runs, "job": job}[part](tab, subject, int(count))))
