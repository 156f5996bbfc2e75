# frozen_string_literal: true

# Builds the LALR tables for several dialects of a query language, as a project's build step would.

require "racc"
require "racc/grammarfileparser"
require "racc/parserfilegenerator"

SCALE = Float(ARGV[0] || 1)

def grammar(dialect)
  levels = Array.new(8 + dialect % 5) { |level| Array.new(1 + (level + dialect) % 3) { "OP#{level}_#{it}" } }
  clauses = %w[WHERE GROUP HAVING ORDER LIMIT WINDOW].rotate(dialect).first(4 + dialect % 3)
  <<~GRAMMAR
    class Query#{dialect}
      prechigh
        nonassoc NEGATE
    #{levels.map { "    left #{it.join(" ")}" }.join("\n")}
      preclow
    rule
      script: statement { result = [val[0]] } | script ';' statement { result << val[2] }
      statement: query | INSERT INTO NAME '(' names ')' VALUES rows | UPDATE NAME SET changes | DELETE FROM source
      query: SELECT columns FROM sources #{clauses.map(&:downcase).join(" ")} { result = [:select, *val] }
    #{clauses.map { "  #{it.downcase}: /* none */ | #{it} list { result = val[1] }" }.join("\n")}
      columns: column | columns ',' column
      column: '*' | value | value AS NAME
      sources: source | sources ',' source | sources JOIN source ON value
      source: NAME | NAME AS NAME | '(' query ')' AS NAME
      names: NAME | names ',' NAME
      rows: '(' list ')' | rows ',' '(' list ')'
      changes: NAME '=' value | changes ',' NAME '=' value
      list: value | list ',' value
      cases: WHEN value THEN value | cases WHEN value THEN value
      value: NUMBER | STRING | NAME | NAME '.' NAME | NAME '(' list ')' | '(' value ')' | '(' query ')'
        | CASE cases END | CASE cases ELSE value END | NOT value =NEGATE { result = [:not, val[1]] }
    #{levels.flatten.map { "    | value #{it} value { result = [:#{it.downcase}, val[0], val[2]] }" }.join("\n")}
    end
  GRAMMAR
end

states = rules = conflicts = bytes = checksum = 0
(50 * SCALE).ceil.times do |dialect|
  parsed = Racc::GrammarFileParser.new.parse(grammar(dialect), "query#{dialect}.y")
  automaton = Racc::States.new(parsed.grammar).nfa.dfa
  source = Racc::ParserFileGenerator.new(automaton, parsed.params.dup).generate_parser
  tables = source[/racc_action_table.*/m]
  states += automaton.size
  rules += parsed.grammar.size
  conflicts += automaton.n_srconflicts + automaton.n_rrconflicts
  bytes += tables.bytesize
  checksum = (checksum * 31 + tables.sum(32)) % 1_000_000_007
end

puts "#{rules} rules, #{states} states, #{conflicts} conflicts"
puts "#{bytes} bytes of parsers, checksum #{checksum}"
