"""The book's three studies, and the functions that run, store and summarise them."""

from .noise import NoiseStudy as NoiseStudy
from .real import RealStudy as RealStudy
from .real_splits import get_overlap as get_overlap
from .runner import run_study as run_study
from .simulation import SimulationStudy as SimulationStudy
from .store import load_results as load_results
from .study import PAPER_BASELINES as PAPER_BASELINES
from .study import PAPER_WEIGHTINGS as PAPER_WEIGHTINGS
from .study import POSTERIOR_METHODS as POSTERIOR_METHODS
from .study import PUBLISHED_BASELINE_METHODS as PUBLISHED_BASELINE_METHODS
from .study import READINGS as READINGS
from .study import STANDARD_METHODS as STANDARD_METHODS
from .summary import add_book_fits as add_book_fits
from .summary import summarize_study as summarize_study
