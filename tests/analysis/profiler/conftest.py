import numpy as np
import pytest

from analysis.dataset import Dataset
from analysis.families import fitter_for
from analysis.linear.least_squares import LeastSquares
from studyspec.region import Region
from studyspec.runs import Results, Runs
from studyspec.study import parse_study


@pytest.fixture(scope="session")
def fitted():
    """Fits each response's `truth`, a function of the factors' settings, without noise: the fit is then the truth."""

    def fit(study, model, distribution=None, points=None, **truths):
        study = parse_study({"responses": {name: {} for name in truths}} | study)
        model = study.model(model)
        points = Region(study).settings(3 * model.width + 20) if points is None else np.array(points, dtype=float)
        results = {name: Results.exact(np.asarray(truth(*points.T), dtype=float)) for name, truth in truths.items()}
        runs = Runs(study=study, points=points, number=np.arange(len(points)) + 1, results=results)
        fits = {}
        for name in truths:
            data = Dataset(response=name, runs=runs, rows=np.arange(len(points)), candidates=model)
            fits[name] = (fitter_for(data, distribution) if distribution else LeastSquares(data)).fit(model.terms)
        return runs, fits

    return fit
