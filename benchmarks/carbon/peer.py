"""Run by the peers' interpreter: pySeaFlux on CELLS, into OUTPUT. Prints its best CPU seconds."""

import sys
import time

import numpy as np
from pyseaflux import flux_bulk  # type: ignore[import-not-found]


def main(cells: str, output: str, repeats: str) -> None:
    inputs, seconds = np.load(cells), []
    for _ in range(int(repeats)):
        started = time.process_time()
        flux = flux_bulk(*inputs)
        seconds.append(time.process_time() - started)
    np.save(output, flux)
    print(min(seconds))


if __name__ == "__main__":
    main(*sys.argv[1:])
