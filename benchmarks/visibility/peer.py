"""hmmlearn's side of the EM benchmark. `speed` runs it in the peers' environment."""

import sys
import time

import numpy as np
from hmmlearn.hmm import CategoricalHMM

problem = dict(np.load(sys.argv[1]))
symbols = problem["symbols"]
seconds = {}
for implementation in ("log", "scaling"):
    model = CategoricalHMM(
        len(problem["start"]),
        n_iter=int(problem["iterations"]),
        tol=-np.inf,
        init_params="",
        implementation=implementation,
    )
    model.startprob_, model.transmat_ = problem["start"], problem["transitions"]
    model.emissionprob_ = problem["emissions"].T
    began = time.process_time()
    model.fit(symbols.T.reshape(-1, 1).astype(int), [len(symbols)] * symbols.shape[1])
    seconds[implementation] = time.process_time() - began
np.savez(sys.argv[2], seconds=min(seconds.values()), transitions=model.transmat_)
