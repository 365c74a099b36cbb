"""Each feature in the dashboard. A function gets the tab ready, and returns the user's actions."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from playwright.sync_api import Page

from benchmarks.inputs import Inputs
from benchmarks.pages import move_slider
from streetphys_core.walk import DEFAULT_PACE_M_S
from streetphys_core.workspace.cities import save_city
from streetphys_core.workspace.dropped import dropped_files, remove_dropped
from streetphys_core.workspace.kinds import Choices, SavedArea, SavedCity
from streetphys_core.workspace.maps import add_map
from streetphys_core.workspace.routes import add_route
from streetphys_core.workspace.store import Workspace
from streetphys_core.workspace.studies import add_walks
from tests.chromium import button, download_report, settle

# Counts the script runs that have ended.
COUNT_RUNS = """
window.runs = 0;
new MutationObserver((seen) => { window.runs += seen.filter((one) => one.oldValue == "running").length; })
  .observe(document, {subtree: true, attributeFilter: ["data-test-script-state"], attributeOldValue: true});
"""
_IDLE = '[data-test-script-state="notRunning"]'


@dataclass
class Dashboard:
    """A server, its workspace and a tab."""

    url: str
    workspace: Workspace
    inputs: Inputs
    page: Page

    @cached_property
    def route(self):
        saved = add_map(self.workspace, Path("map.osm.pbf"), "Map", walk=self.inputs.route)
        route = add_route(self.workspace, "Timed", self.inputs.route, pace_m_s=DEFAULT_PACE_M_S)
        return self.workspace.save(route.changed(map=saved.id))

    @cached_property
    def area(self):
        saved = add_map(self.workspace, Path("map.osm.pbf"), "Whole map")
        return self.workspace.save(SavedArea(name="Timed", map=saved.id))

    def open(self, address):
        self.page.goto(f"{self.url}/{address}")
        self.page.wait_for_function("runs > 0")
        settle(self.page)
        self.check()

    def forget(self):
        """So that the next case finds each page as it is at first."""
        remove_dropped(self.workspace, {one.file_id for one in dropped_files(self.workspace)})
        self.workspace.remove(self.workspace.path(Choices))

    def check(self):
        if problems := self.page.locator(
            "[data-testid=stException], [data-testid=stAlertContentError]"
        ).all():
            raise RuntimeError(problems[0].inner_text())

    def run(self, action):
        """Act, and wait until the script has run and the browser has painted its result."""
        before = self.page.evaluate("runs")
        action()
        self.page.wait_for_function(f"runs > {before}")
        self.painted()

    def painted(self):
        self.page.wait_for_selector(_IDLE)
        self.page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")

    def show(self, *parts):
        for part in parts:
            self.run(self.page.get_by_role("radio", name=part, exact=True).click)

    def go(self, name):
        self.run(self.page.get_by_role("link", name=name, exact=True).first.click)

    def drop(self, files, within="body"):
        self.page.locator(f'{within} input[type="file"]').first.set_input_files(files)


def route(app):
    app.open("Route")
    app.run(button(app.page, "Add a route").click)

    def act():
        app.drop("route.kml", '[role="dialog"]')
        button(app.page, "Show this route").click()
        app.page.get_by_role("dialog").wait_for(state="detached")
        app.painted()

    return act


def exposure(app):
    name = app.route.name
    app.open("Route")
    app.page.get_by_role("combobox", name="Route").last.click()
    return lambda: app.run(app.page.get_by_role("option", name=name).click)


def predict(app):
    app.open(f"Scenarios?route={app.route.id}")
    app.page.wait_for_selector(".js-plotly-plot")
    app.page.wait_for_timeout(3000)
    return lambda: move_slider(app.page)


def plan(app):
    app.open(f"Route?route={app.route.id}")
    return lambda: app.go("Plan")


def design(app):
    app.open(f"Scenarios?route={app.route.id}")
    button(app.page, "Load a design").click()
    settle(app.page)

    def act():
        app.drop("design.dxf", '[role="dialog"]')
        button(app.page, "Open as a scenario").wait_for()
        app.painted()

    return act


def report(app):
    app.open(f"Route?route={app.route.id}")

    def act():
        download_report(app.page).path()

    return act


def _ranked(app):
    app.go("Area")
    app.page.locator(".st-key-ranked-1").wait_for()


def area(app):
    app.open("City?part=Photos")
    _ = app.area
    return lambda: _ranked(app)


def area_plan(app):
    area(app)()
    settle(app.page)
    return lambda: app.show("A budget")


def way(app):
    area(app)()
    settle(app.page)
    return lambda: app.show("The calmest way")


def recordings(app, *files):
    app.open("Recordings")
    sample = app.page.get_by_text("these are simulated")
    sample.wait_for()

    def act():
        app.drop(["track.gpx", *files])
        sample.wait_for(state="detached")
        app.painted()

    return act


def analyse(app):
    add_walks(app.workspace, "Timed", app.inputs.study)
    app.open("City?part=Photos")

    def act():
        app.go("Research")
        app.show("Sound types", "Lags", "Transitions")

    return act


def power(app):
    add_walks(app.workspace, "Timed", app.inputs.study)
    app.open("Research?part=Exclusions")
    return lambda: app.show("Power")


def train(app):
    add_walks(app.workspace, "Timed", app.inputs.study)
    app.open("Research?part=Training")
    targets = app.page.get_by_role("combobox", name="Targets")
    for _ in range(2):  # Of the three targets, the first stays.
        app.run(lambda: targets.press("Backspace"))
    targets.press("Escape")

    def act():
        button(app.page, "Train a model").click()
        app.page.get_by_text("Losses of").wait_for()

    return act


def score(app):
    app.open("City?part=Photos")

    def act():
        app.drop(sorted(Path("photos").iterdir()))
        button(app.page, "Score them").click()
        app.page.get_by_role("img", name="coloured by what is in view").wait_for()

    return act


def city(app):
    save_city(app.workspace, SavedCity(name="Timed"), app.inputs.city)
    app.open("City?part=Photos")
    return lambda: app.show("Map", "Drivers", "Districts")
