# The public names. `name as name` exports one; docs/python.md describes each.

from streetphys_core.analysis.cumulative import exposure_response as exposure_response
from streetphys_core.analysis.exclusions import Exclusions as Exclusions
from streetphys_core.analysis.exclusions import exclude as exclude
from streetphys_core.analysis.power import study_power as study_power
from streetphys_core.analysis.report import analyse_walks as analyse_walks
from streetphys_core.analysis.transitions import find_transitions as find_transitions
from streetphys_core.area.plan import plan_area as plan_area
from streetphys_core.area.routes import find_routes as find_routes
from streetphys_core.area.screen import screen_area as screen_area
from streetphys_core.city.build import analyse_city as analyse_city
from streetphys_core.city.build import read_city as read_city
from streetphys_core.errors import StreetPhysError as StreetPhysError
from streetphys_core.perception.batch import score_table
from streetphys_core.perception.scorer import save_scorer as save_scorer
from streetphys_core.perception.votes import score_votes as score_votes
from streetphys_core.perception.words import rate_words as rate_words
from streetphys_core.places.pleasantness import rate_sound as rate_sound
from streetphys_core.readers.votes import read_votes as read_votes
from streetphys_core.recordings.build import exposure_at_points as exposure_at_points
from streetphys_core.recordings.build import with_exposure_from
from streetphys_core.recordings.combine import combine_walks as combine_walks
from streetphys_core.recordings.field_walk import StreamFile as StreamFile
from streetphys_core.recordings.field_walk import synchronise as synchronise
from streetphys_core.recordings.out_and_back import out_and_back as out_and_back
from streetphys_core.recordings.process import read_stream as read_stream
from streetphys_core.recordings.track import read_walk as read_walk
from streetphys_core.recordings.track import read_walks as read_walks
from streetphys_core.response.experiments import compare_gates as compare_gates
from streetphys_core.response.experiments import vary as vary
from streetphys_core.response.forecast import forecast as forecast
from streetphys_core.response.model import load_model as load_model
from streetphys_core.response.model import save_model as save_model
from streetphys_core.response.options import make_options as make_options
from streetphys_core.response.predict import predict as predict
from streetphys_core.response.train import train_model as train_model
from streetphys_core.sample.city import sample_city as sample_city
from streetphys_core.sample.cohort import sample_walks as sample_walks
from streetphys_core.sample.files import write_sample as write_sample
from streetphys_core.sample.routes import sample_walk as sample_walk
from streetphys_core.scenarios.compare import compare as compare
from streetphys_core.scenarios.compare import comparison_table as comparison_table
from streetphys_core.scenarios.compare import outcome_table as outcome_table
from streetphys_core.scenarios.costs import cost_table as cost_table
from streetphys_core.scenarios.costs import read_catalogue as read_catalogue
from streetphys_core.scenarios.design import load_design as load_design
from streetphys_core.scenarios.interventions import Intervention as Intervention
from streetphys_core.scenarios.interventions import Scenario as Scenario
from streetphys_core.scenarios.measures import Catalogue as Catalogue
from streetphys_core.scenarios.options import options_table as options_table
from streetphys_core.scenarios.planning.brief import Brief as Brief
from streetphys_core.scenarios.planning.plan import plan_budget as plan_budget
from streetphys_core.scenarios.zones import risk_zones as risk_zones
from streetphys_core.signals.beats import detect_beats as detect_beats
from streetphys_core.signals.hrv import rolling_hrv as rolling_hrv
from streetphys_core.street import Street as Street
from streetphys_core.views.report.document import write_report as write_report
from streetphys_core.views.show import show_curves as show_curves
from streetphys_core.views.show import show_map as show_map
from streetphys_core.views.write_up import write_up as write_up
from streetphys_core.walk import Stretch as Stretch
from streetphys_core.writers import write_table as write_table

add_exposure = with_exposure_from
score_images = score_table
