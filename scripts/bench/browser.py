"""How long a report's explorer keeps its reader waiting, in Chromium."""

import shutil
import time
from pathlib import Path

_CHANGE = """async () => {
  const menu = document.querySelector("select"), start = performance.now();
  menu.selectedIndex = 1 - menu.selectedIndex;
  menu.dispatchEvent(new Event("change", {bubbles: true}));
  await new Promise(resolve => requestAnimationFrame(() => setTimeout(resolve)));
  return (performance.now() - start) / 1000;
}"""


def waits(report: Path, view: str) -> tuple[float, float]:
    """Return the seconds until it shows a view, and the most that one of four changes of the measure takes."""
    from playwright.sync_api import sync_playwright  # which only the extra "dev" has

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        start = time.perf_counter()
        page.goto(f"{report.as_uri()}#explorer&{view}")
        page.wait_for_selector("#explorer-plot svg")
        return time.perf_counter() - start, max(page.evaluate(_CHANGE) for _ in range(4))
