# The settings of the generator, which reads them from these instance variables, and `to_json` of the core classes.

module JSON
  module Ext
    module Generator
      class State
        TEXTS = %i[indent space space_before object_nl array_nl].freeze
        FLAGS = %i[allow_nan ascii_only script_safe strict].freeze
        DEFAULTS = {
          indent: "", space: "", space_before: "", object_nl: "", array_nl: "", as_json: false, allow_nan: false,
          ascii_only: false, max_nesting: 100, script_safe: false, strict: false, depth: 0, buffer_initial_length: 1024
        }.freeze
        WRITERS = [*DEFAULTS.keys, :escape_slash].to_h { |name| [name, :"#{name}="] }.freeze
        private_constant :TEXTS, :FLAGS, :DEFAULTS, :WRITERS

        def self.from_state(source)
          return source if State === source

          Hash === source ? new(source) : new
        end

        def self.generate(value, options, io)
          return Primitive.json_generate(value, options, false) if !io && Primitive.json_plain_options?(options)

          new(options).generate(value, io)
        end

        attr_reader :indent, :space, :space_before, :object_nl, :array_nl, :as_json, :max_nesting, :depth,
                    :buffer_initial_length, :script_safe, :strict

        def initialize(options = nil)
          @indent = @space = @space_before = @object_nl = @array_nl = ""
          @as_json = @allow_nan = @ascii_only = @script_safe = @strict = false
          @max_nesting = 100
          @depth = 0
          @buffer_initial_length = 1024
          configure(options) if options
        end

        def configure(options)
          unless Hash === options
            conversion = %i[to_hash to_h].find { |name| options.respond_to?(name) }
            raise TypeError, "can't convert #{options.class} into Hash" unless conversion

            options = options.public_send(conversion)
          end
          Primitive.check_frozen(self)
          options.each do |name, value|
            if (writer = WRITERS[name]) then __send__(writer, value)
            elsif name == :allow_duplicate_key then @allow_duplicate_key = !!value
            end
          end
          self
        end
        alias merge configure

        TEXTS.each do |name|
          variable = :"@#{name}"
          define_method(WRITERS[name]) do |text|
            Primitive.check_frozen(self)
            raise TypeError, "wrong argument type #{text.class} (expected String)" if text && !(String === text)

            instance_variable_set(variable, -(text || ""))
          end
        end

        FLAGS.each do |name|
          variable = :"@#{name}"
          define_method(WRITERS[name]) { |flag| instance_variable_set(variable, !!flag) }
          define_method(:"#{name}?") { instance_variable_get(variable) }
        end
        alias escape_slash script_safe
        alias escape_slash? script_safe?
        alias escape_slash= script_safe=

        def as_json=(callback)
          Primitive.check_frozen(self)
          if callback && !callback.respond_to?(:to_proc)
            raise TypeError, "can't convert #{callback.class} into Proc"
          end

          @as_json = callback ? callback.to_proc : false
        end

        def max_nesting=(limit)
          @max_nesting = Integer(limit || 0)
        end

        def depth=(depth)
          @depth = Integer(depth || 0)
        end

        def buffer_initial_length=(length)
          Primitive.check_frozen(self)
          raise TypeError, "wrong argument type #{length.class} (expected Integer)" unless Integer === length

          @buffer_initial_length = length if length > 0
        end

        def check_circular? = @max_nesting != 0

        def generate(value, io = nil)
          text = Primitive.json_generate(value, self, false)
          return text unless io

          io.write(text)
          io
        end

        def [](name)
          Primitive.json_deprecate("JSON::State#[]")
          respond_to?(name) ? __send__(name) : instance_variable_get(:"@#{name}")
        end

        def []=(name, value)
          Primitive.json_deprecate("JSON::State#[]=")
          respond_to?(:"#{name}=") ? __send__(:"#{name}=", value) : instance_variable_set(:"@#{name}", value)
        end

        def to_h
          own = instance_variables.to_h { |variable| [variable[1..].to_sym, instance_variable_get(variable)] }
          DEFAULTS.merge(own)
        end
        alias to_hash to_h
      end

      module GeneratorMethods
        module Object
          def to_json(state = nil) = Primitive.json_generate(to_s.to_str, state && State.from_state(state), true)
        end
        ::Object.include Object

        %i[Hash Array Integer Float String TrueClass FalseClass NilClass].each do |name|
          methods = Module.new do
            def to_json(state = nil) = Primitive.json_generate(self, state && State.from_state(state), true)
          end
          ::Object.const_get(name).include const_set(name, methods)
        end
      end
    end
  end

  State = Ext::Generator::State
end
