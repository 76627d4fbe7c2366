"""Run by the peers' interpreter: decodes FILE into OUTPUT and prints the CPU seconds it took."""

import sys
import time

from cdm_reader_mapper import read_mdf


def main(source: str, output: str) -> None:
    started = time.process_time()
    # Its quickest setting for this work: only the sections that we read, and no validation.
    records = read_mdf(
        source, "icoads", encoding="latin-1", sections=["core", "c1", "c5"], validate_flag=False
    ).data
    seconds = time.process_time() - started
    records.columns = [name[1] if isinstance(name, tuple) else name for name in records.columns]
    records.to_csv(output, index=False)
    print(seconds)


if __name__ == "__main__":
    main(*sys.argv[1:])
