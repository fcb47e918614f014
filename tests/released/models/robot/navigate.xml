<?xml version="1.0"?>
<!-- Drives to a goal, and to the dock first whenever the battery is low. -->
<root BTCPP_format="4" main_tree_to_execute="Mission">
  <BehaviorTree ID="Mission">
    <ReactiveSequence>
      <Fallback name="keep_charged">
        <ScriptCondition code="battery > low_battery"/>
        <Sequence name="recharge">
          <SubTree ID="Navigate" name="to_dock" goal="{dock}"/>
          <Charge name="charge" level="0.9"/>
        </Sequence>
      </Fallback>
      <SubTree ID="Navigate" name="to_goal" goal="{goal}"/>
    </ReactiveSequence>
  </BehaviorTree>

  <BehaviorTree ID="Navigate">
    <RecoveryNode number_of_retries="3">
      <PipelineSequence>
        <RateController hz="1">
          <PlanPath goal="{goal}" waypoint="{waypoint}"/>
        </RateController>
        <FollowPath goal="{goal}" waypoint="{waypoint}"/>
      </PipelineSequence>
      <RoundRobin wrap_around="true">
        <Sequence>
          <BackUp distance="0.8"/>
          <Scan/>
        </Sequence>
        <Sleep msec="2000"/>
      </RoundRobin>
    </RecoveryNode>
  </BehaviorTree>
</root>
