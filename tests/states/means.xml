<root BTCPP_format="4">
  <BehaviorTree ID="Main">
    <PipelineSequence>
      <RateController hz="{rate}"><Plan/></RateController>
      <Sleep msec="9000"/>
    </PipelineSequence>
  </BehaviorTree>
</root>
