<mujoco model="quadruped">
  <option timestep="0.005" integrator="implicitfast"/>
  <default>
    <geom contype="0" conaffinity="0" rgba="0.85 0.45 0.15 1"/>
    <joint axis="0 1 0" range="-60 60" damping="0.2" armature="0.01"/>
    <position kp="12" ctrlrange="-0.8 0.8" forcerange="-6 6"/>
    <default class="thigh"><geom type="capsule" size="0.02" fromto="0 0 0 -0.08 0 -0.11"/></default>
    <default class="shin"><geom type="capsule" size="0.015" fromto="0 0 0 0.08 0 -0.11"/></default>
    <default class="foot"><geom size="0.022" pos="0.08 0 -0.11" contype="1" rgba="0.1 0.1 0.1 1"/></default>
  </default>
  <asset>
    <texture type="skybox" builtin="gradient" rgb1="0.8 0.87 0.95" rgb2="1 1 1" width="32" height="192"/>
    <texture name="tiles" type="2d" builtin="checker" rgb1="0.75 0.78 0.8" rgb2="0.9 0.92 0.93" width="64" height="64"/>
    <material name="tiles" texture="tiles" texrepeat="4 4" texuniform="true"/>
  </asset>
  <worldbody>
    <light directional="true" dir="0.2 0.4 -1"/>
    <geom name="floor" type="plane" size="0 0 1" conaffinity="1" priority="1" material="tiles" rgba="1 1 1 1"/>
    <body name="torso" pos="0 0 0.245">
      <freejoint/>
      <camera name="side" mode="trackcom" pos="0.35 -0.85 0.25" xyaxes="0.92 0.38 0 -0.11 0.27 0.96"/>
      <site name="imu"/>
      <geom type="box" size="0.2 0.09 0.035" mass="3" rgba="0.2 0.35 0.6 1"/>
      <body pos="0.16 0.11 0">
        <joint name="front_left_hip"/><geom class="thigh"/>
        <body pos="-0.08 0 -0.11"><joint name="front_left_knee"/><geom class="shin"/><geom class="foot"/></body>
      </body>
      <body pos="0.16 -0.11 0">
        <joint name="front_right_hip"/><geom class="thigh"/>
        <body pos="-0.08 0 -0.11"><joint name="front_right_knee"/><geom class="shin"/><geom class="foot"/></body>
      </body>
      <body pos="-0.16 0.11 0">
        <joint name="back_left_hip"/><geom class="thigh"/>
        <body pos="-0.08 0 -0.11"><joint name="back_left_knee"/><geom class="shin"/><geom class="foot"/></body>
      </body>
      <body pos="-0.16 -0.11 0">
        <joint name="back_right_hip"/><geom class="thigh"/>
        <body pos="-0.08 0 -0.11"><joint name="back_right_knee"/><geom class="shin"/><geom class="foot"/></body>
      </body>
    </body>
  </worldbody>
  <actuator>
    <position joint="front_left_hip"/><position joint="front_left_knee"/>
    <position joint="front_right_hip"/><position joint="front_right_knee"/>
    <position joint="back_left_hip"/><position joint="back_left_knee"/>
    <position joint="back_right_hip"/><position joint="back_right_knee"/>
  </actuator>
  <sensor>
    <velocimeter name="velocity" site="imu"/>
    <gyro name="gyro" site="imu"/>
  </sensor>
</mujoco>
