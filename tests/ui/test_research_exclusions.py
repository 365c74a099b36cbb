from streamlit.testing.v1 import AppTest

from streetphys_core.resources import APP_SCRIPT
from streetphys_core.workspace.jobs import cancel_job
from streetphys_core.workspace.kinds import Job
from streetphys_core.workspace.studies import add_walks
from tests.analysis.test_exclusions import study


def opened(part):
    app = AppTest.from_file(APP_SCRIPT, default_timeout=120).switch_page("pages/Research.py")
    app.query_params["part"] = part
    return app.run()


def named(widgets, label):
    return next(one for one in widgets if one.label.startswith(label))


def analysed(app):
    assert not app.exception
    return app.dataframe[0].value.query("Step == 'Analysed'")["Seconds"].tolist()


def test_exclusions_are_kept_with_the_study_and_can_be_taken_back(workspace):
    add_walks(workspace, "Mine", study(3))
    app = opened("Exclusions")
    named(app.button, "Leave it out").click().run()
    assert "Give the reason" in app.error[0].value
    named(app.selectbox, "For").set_value("eda")
    named(app.text_input, "Reason").set_value("Loose")
    named(app.button, "Leave it out").click().run()
    named(app.text_input, "Settling time").set_value("100")
    named(app.button, "Apply the rules").click().run()

    app = opened("Exclusions")
    assert analysed(app) == ["1,500", "1,000"]
    assert analysed(named(app.button, "Put back").click().run()) == ["1,500", "1,500"]


def test_cancel_shows_before_the_job_has_answered(workspace):
    job = workspace.save(
        Job(
            name="Run",
            kind="comparison",
            arguments={},
            study=add_walks(
                workspace, "Mine", [study(1)[0].assign(spl=range(600), spl_source="measured")]
            ).id,
        )
    )
    cancel_job(workspace, job)
    app = opened("Comparison")
    assert app.get("progress")[0].proto.text == "Cancelling…"
    assert named(app.button, "Cancel").disabled
