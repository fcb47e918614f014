# A novice comes late, and the fire spreads.
extends: ../fire_training.yaml
solver: {seed: 2, until: 200}
params: {skill: 0.3}
