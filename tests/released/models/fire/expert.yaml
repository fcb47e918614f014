# An expert stops it early.
extends: ../fire_training.yaml
solver: {seed: 1, until: 200}
params: {skill: 0.95}
