def leave_a_proc(seed)
  doubled = seed * 2
  kept = proc { :unrelated }
  doubled += 1
  kept
end

5_000.times { |seed| leave_a_proc(seed) }
p leave_a_proc(20).binding.local_variable_get(:doubled)
