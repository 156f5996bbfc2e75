# `break`, `next` and `redo` in a class body refer to the loop or the block around the class.
events = []
3.times do |index|
  $index = index
  class Outer
    module Inner
      next if $index == 1
    ensure
      $cleanup_count = ($cleanup_count || 0) + 1
    end
  end
  events << index
end
p events, $cleanup_count

p(loop { class Outer; break :value; end })
p(while true do class Outer; break 1, 2; end end)
p [1, 2].map { module Values; :body_value; end }

$attempt_count = 0
1.times { class Outer; redo if ($attempt_count += 1) < 3; end }
p $attempt_count
