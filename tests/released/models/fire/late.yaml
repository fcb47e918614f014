# Another seed, and another course of events.
extends: ../fire_training.yaml
solver: {seed: 3, until: 200}
params: {skill: 0.45}
