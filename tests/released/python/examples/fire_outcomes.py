"""How the fire scenario ends for trainees of three skills: fire_outcomes.py [SEEDS]."""

import sys
from pathlib import Path

import blocktree

MODEL = Path(__file__).parents[2] / "models" / "fire_training.yaml"

seeds = int(sys.argv[1]) if len(sys.argv) > 1 else 10_000
runs = blocktree.sweep(MODEL, {"skill": [0.3, 0.6, 0.9]}, seeds=seeds, until=240).to_pandas()
runs["passed"] = runs["expect"] == "pass"
outcomes = runs.groupby("skill").agg(
    runs=("seed", "count"),
    passed=("passed", "mean"),
    worst_fire=("worst_fire", "median"),
    out_at=("out_at", "median"),
)
print(outcomes.round(3).to_string())
