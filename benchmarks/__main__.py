"""Runs every benchmark, and prints the tables of docs/performance.md."""

from benchmarks import covariates, coverage, derivation, diagrams, mediators, peer, scaling

if __name__ == "__main__":
    for benchmark in (covariates, mediators, diagrams, peer, scaling, derivation, coverage):
        benchmark.main()
