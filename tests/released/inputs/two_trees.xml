<root BTCPP_format="4">
  <BehaviorTree ID="First"><AlwaysSuccess/></BehaviorTree>
  <BehaviorTree ID="Second"><AlwaysFailure/></BehaviorTree>
</root>
