"""Has the tree of models/cart_pole.yaml swing up and balance a cart-pole that MuJoCo simulates.

The file is the one that `blocktree test` passes. It is cut at the plant's four states, and its own
checks then judge MuJoCo's plant. Give a file name to keep a replay.
"""

import sys
from pathlib import Path

import mujoco  # type: ignore[import-untyped]

import blocktree

PLANT = """
<mujoco>
  <option timestep="0.001" integrator="RK4"/>
  <default><geom contype="0" conaffinity="0"/></default>
  <worldbody>
    <body>
      <joint name="slider" type="slide" axis="1 0 0"/>
      <geom type="box" size="0.1 0.05 0.03" mass="1"/>
      <body>
        <joint type="hinge" axis="0 1 0"/>
        <geom type="sphere" pos="0 0 0.5" size="0.02" mass="0.2"/>
      </body>
    </body>
  </worldbody>
  <actuator><motor joint="slider"/></actuator>
</mujoco>
"""

plant = mujoco.MjModel.from_xml_string(PLANT)
state = mujoco.MjData(plant)
model = blocktree.load(Path(__file__).parents[2] / "models" / "cart_pole.yaml")
controller = model.start(inputs=["x", "theta", "v", "omega"], trace=True)

state.qpos = controller["x"], controller["theta"]
while not controller.is_finished:
    state.ctrl = controller["force"]
    mujoco.mj_step(plant, state)
    controller["x"], controller["theta"] = state.qpos
    controller["v"], controller["omega"] = state.qvel
    controller.step()

trace = controller.trace
print(f"upright since t = {trace.results['upright_since']}")
print(*trace.failures or ["all checks hold"], sep="\n")
if len(sys.argv) > 1:
    trace.replay(sys.argv[1])
sys.exit(bool(trace.failures))
