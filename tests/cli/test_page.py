"""The HTML report in a headless browser, with real clicks and keys."""

import html
import importlib.util
import re
import shutil
import unittest

from reports import MARKED_UP, MARKUP, SOFTMAX, ReportTest
from test_command_line import MODEL
from test_memory import ARRAY, X, loop_over, run_loop
from test_profile import COMPILED, TRACE
from test_sharding import ROWS, arguments
from test_step import CONTRACT, entry

HAS_BROWSER = bool(shutil.which("chromedriver") and importlib.util.find_spec("selenium"))
if HAS_BROWSER:
    from selenium import webdriver
    from selenium.webdriver import ActionChains, Keys
    from selenium.webdriver.chrome.service import Service
    from selenium.webdriver.remote.webelement import WebElement
    from selenium.webdriver.support.wait import WebDriverWait

# No name resolves, so the page has only itself.
BROWSER_FLAGS = [
    "--headless",
    "--no-sandbox",
    "--disable-gpu",
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]


@unittest.skipUnless(HAS_BROWSER, "needs chromedriver and Selenium")
class Page(ReportTest):
    @classmethod
    def setUpClass(cls) -> None:
        options = webdriver.ChromeOptions()
        for each in BROWSER_FLAGS:
            options.add_argument(each)
        cls.browser = webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)
        cls.addClassCleanup(cls.browser.quit)

    def tearDown(self) -> None:
        self.assertEqual([each for each in self.browser.get_log("browser") if each["level"] == "SEVERE"], [])

    def visit(self, module: str, *args: object, width: int = 1300) -> None:
        page = self.write("report.html", self.text("analyze", "-", "--format", "html", *args, stdin=module))
        self.browser.set_window_size(width, 900)
        self.browser.get("about:blank")
        self.browser.get(page.as_uri())

    def one(self, selector: str) -> "WebElement":
        return self.browser.find_element("css selector", selector)

    def texts(self, selector: str) -> list[str]:
        script = "return [...document.querySelectorAll(arguments[0])].map((each) => each.textContent)"
        return self.browser.execute_script(script, selector)

    def follow(self, label: str, inside: str = "main") -> None:
        self.one(inside).find_element("partial link text", label).click()

    def keys(self, *keys: str) -> None:
        ActionChains(self.browser).send_keys(*keys).perform()

    def search(self, text: str) -> None:
        self.one("#search").send_keys(Keys.CONTROL, "a", Keys.NULL, text)

    def assert_open(self, *titles: str) -> None:
        WebDriverWait(self.browser, 20).until(lambda _: self.texts("dialog[open] h2") == list(titles), str(titles))

    def test_the_address_holds_the_search_the_sort_and_the_kernel(self) -> None:
        self.visit(MODEL.read_text())
        self.search("reduction")
        self.follow("est.", "thead")
        self.follow("est.", "thead")
        times = self.texts("tbody td:first-child")
        self.assertEqual((times, set(self.texts("tbody td:nth-child(7)"))), (sorted(times, key=float), {"reduction"}))
        name = self.one("tbody a").text
        self.one("tbody a").click()
        self.browser.refresh()
        self.assert_open(name)
        self.assertIn(" reduce(", self.one("dialog pre").text)
        self.assertEqual(self.texts("tbody td:first-child"), times)
        self.browser.back()
        self.assert_open()
        for _ in range(3):
            self.browser.back()
        self.assertEqual(self.one("#search").get_attribute("value"), "")

    def test_neighbours_lead_through_library_calls_and_back(self) -> None:
        self.visit(SOFTMAX)
        self.follow("loop_divide", "table")
        first = self.one("dialog h2").text
        self.follow("solved", "#neighbours")
        self.assertIn("no estimate, since its work is not known", self.one("dialog dl").text)
        self.assertEqual(len(self.texts("#neighbours a")), 2)
        self.one("#back").click()
        self.assert_open(first)
        self.keys(Keys.ESCAPE)
        self.assert_open()
        WebDriverWait(self.browser, 20).until(lambda browser: "open=" not in browser.current_url)

    def test_neighbours_lead_into_a_loop_and_out_of_it(self) -> None:
        before, inside, after = (
            f'{name} = {ARRAY} custom-call({operand}), custom_call_target="f"'
            for name, operand in [("before", "x"), ("new", "v"), ("after", "looped")]
        )
        self.visit(entry(X, before, run_loop("looped", "before"), after, before=loop_over(ARRAY, inside)))
        self.follow("Library calls")
        self.follow("before", "table")
        self.follow("new", "#neighbours")
        self.assertCountEqual(self.texts("#neighbours a"), ["before", "new", "new", "after"])

    def test_a_line_is_found_whole_and_summed(self) -> None:
        self.visit(SOFTMAX)
        report = self.json("analyze", "-", "--filter", "model.py:10")
        self.search("model.py:10")
        total = sum(each["time_us"] for each in report["kernels"])
        self.assertIn(f"2 kernels and 0 library calls: an estimated {total:.1f}", self.one("#sum").text)
        self.search(":12")
        self.assertEqual(self.texts("tbody td:nth-child(9)"), ["model.py:12, 10"])
        self.assertIn("1 kernel and", self.one("#sum").text)

    def test_a_function_is_found_and_its_frame_narrows_the_tables(self) -> None:
        self.visit(MODEL.read_text())
        groups = self.json("analyze", MODEL, "--by", "function")["groups"]
        group = next(each for each in groups if each["name"] == "layer_norm")
        self.search(group["name"])
        self.assertGreaterEqual(int(self.one("#sum").text.split()[0]), group["kernels"])
        self.follow("Show all")
        frame = self.browser.find_elements("css selector", "#flame a")[-1]
        share = re.search(r"[\d.]+% of the step", frame.get_attribute("title"))[0]
        frame.click()
        self.assertIn(share, self.one("#sum").text)
        self.assertLess(len(self.texts("tbody tr")), 100)

    def test_each_point_opens_what_it_names_and_none_is_missing(self) -> None:
        self.visit(MODEL.read_text())
        totals = self.json("analyze", MODEL)["totals"]
        count = totals["kernels"] + totals["library_calls"]
        self.assertIn(f"{count} of {count} drawn", self.one("#roofline-legend").text)
        reached = 0
        for point, title in zip(
            self.browser.find_elements("css selector", "#roofline circle"), self.texts("#roofline title"), strict=True
        ):
            point.click()
            names = self.texts("dialog[open] #details-body > ul a") or self.texts("dialog[open] h2")
            self.assertEqual(names[0], re.split("[ :]", title)[0])
            reached += len(names)
            self.one("#close").click()
        self.assertEqual(reached, count)

    def test_what_is_left_out_is_said(self) -> None:
        self.visit(SOFTMAX)
        self.assertEqual(self.one("#limits").text, "")
        self.assertIn("Not drawn: 1 of unknown work", self.one("#roofline-legend").text)
        self.visit(SOFTMAX, "--top", 1, "--filter", "model.py")
        self.assertIn(
            "--top 1 --filter model.py, so it has 1 of 3 kernels, 1 of 1 library call ", self.one("#limits").text
        )

    def test_remedies_savings_and_sources_are_in_plain_sight(self) -> None:
        self.visit(SOFTMAX, "--compare", "a100-sxm-80")
        boundary = self.json("analyze", "-")["boundaries"][0]
        remedy = self.json("why", "-", boundary["producer"], boundary["consumer"])["remedy"]
        self.assertIn(remedy, self.one("#leads").text)
        self.assertRegex(self.one("#summary").text, r"on NVIDIA A100.*the step [\d.]+ us \(\+[\d.]+%\)")
        self.follow("Boundaries")
        self.assertIn(remedy, self.one("tbody tr").text)
        self.assertIn("model.py:12, 13", self.texts("tbody td"))

    def test_memory_and_collectives(self) -> None:
        module = entry(arguments(ROWS, ROWS), f"y = dot(x, w0), {CONTRACT}")
        buffers = self.json("analyze", "-", stdin=module)["peak_buffers"]
        self.visit(module)
        self.follow(f"{len(buffers)} buffers", "#memory-legend")
        self.assertEqual(self.texts("tbody td:nth-child(4)"), [each["shape"] for each in buffers])
        self.follow("Collectives (1)")
        self.assertEqual(self.texts("tbody td")[5:7], ["8", "all-gather"])
        self.one("#memory .peak rect").click()
        self.assert_open("y")

    def test_a_profile_ranks_and_points_out(self) -> None:
        (self.folder / "t.trace.json.gz").write_bytes(TRACE)
        self.visit(COMPILED, "--profile", self.folder)
        self.assertEqual(self.texts("tbody td:first-child"), ["200.0", "50.0"])
        self.assertIn("fusion.1 reaches 0.0% of the roofline", self.one("#leads").text)

    def test_show_more_keeps_the_rows_that_are_there(self) -> None:
        self.visit(MODEL.read_text())
        first = self.one("tbody tr")
        self.one("#more").click()
        self.assertEqual(len(self.texts("tbody tr")), self.json("analyze", MODEL)["totals"]["kernels"])
        self.assertEqual((first, self.one("#more").is_displayed()), (self.one("tbody tr"), False))

    def test_the_keyboard_reaches_everything_in_a_narrow_window(self) -> None:
        self.visit(MODEL.read_text(), width=500)
        self.assertFalse(self.browser.execute_script("return document.body.scrollWidth > innerWidth"))
        visited = set()
        for _ in range(30):
            self.keys(Keys.TAB)
            visited.add(self.browser.execute_script("return document.activeElement.closest('[id]')?.id"))
        self.assertLessEqual({"flame", "roofline", "memory", "tabs", "search", "table"}, visited)
        self.browser.execute_script("document.querySelector('#roofline a').focus()")
        self.keys(Keys.ARROW_RIGHT, Keys.ENTER)
        self.assertIn(re.split("[ :]", self.texts("#roofline title")[1])[0], self.one("dialog[open]").text)
        self.assertFalse(
            self.browser.execute_script(
                "return arguments[0].scrollWidth > arguments[0].clientWidth", self.one("dialog")
            )
        )
        self.keys(Keys.ESCAPE, "/", "scatter")
        self.assertIn("scatter", self.texts("tbody td:nth-child(7)"))

    def test_it_works_in_a_notebooks_frame(self) -> None:
        page = html.escape(self.text("analyze", "-", "--format", "html"))
        frame = f'<iframe sandbox="allow-scripts" width=1200 height=2000 srcdoc="{page}"></iframe>'
        self.browser.get(self.write("notebook.html", frame).as_uri())
        self.browser.switch_to.frame(0)
        self.follow("solved", "#leads")
        self.follow("loop_divide", "#neighbours")
        self.one("#back").click()
        self.assert_open("solved")

    def test_names_stay_text(self) -> None:
        self.visit(MARKED_UP, "--filter", "<")
        self.follow("loop_divide", "table")
        self.assertIn(MARKUP, self.texts("dialog dd")[-1])
        self.browser.get(self.browser.current_url.split("#")[0] + "#open=<img src=x>&within=<img src=x>")
        self.assert_open("<img src=x>")
        self.assertEqual(self.texts("img, dd b, td b, a b"), [])


if __name__ == "__main__":
    unittest.main()
