# Reports and selects tests from inside RSpec or minitest.
module RalphReport
  class << self
    # Not before the tests run: Bundler must be the one to choose the version of json.
    def request
      @request ||= begin
        require "json"
        JSON.parse(File.read("#{__dir__}/request.json", encoding: "UTF-8"))
      end
    end

    # Also keeps the hooks from the runs that tests start.
    def out
      @out ||= begin
        request["added"].each do |name, ours|
          rest = ENV.delete(name).to_s.sub(ours, "").gsub(/\A[: ]+|[: ]+\z/, "")
          ENV[name] = rest unless rest.empty?
        end
        name = "#{ENV.fetch("RALPH_STEP", 0)}-#{Process.pid}.jsonl"
        File.open("#{__dir__}/out/#{name}", "a").tap { |file| file.sync = true }
      end
    end

    def wanted?(file)
      out
      !request["only"] || (File.exist?(file) && request["only"].key?(File.realpath(file)))
    end

    def add(file, names, outcome, error = nil)
      text = error ? "#{error.class}: #{error.message[0, 4000]}".scrub : ""
      out.puts(JSON.generate([File.expand_path(file), names, outcome, text]))
    rescue JSON::GeneratorError, EncodingError
      add(file, names.map(&:dump), outcome)
    end
  end

  module Configuration
    def fail_fast; end

    def files_to_run
      super.select { |file| RalphReport.wanted?(file) }
    end

    def load_spec_files
      could_run = !RSpec.world.wants_to_quit
      super
      RSpec.world.wants_to_quit = false if could_run # a file that does not load stops no other
    end
  end

  module Reporter
    def example_finished(example)
      result = example.execution_result
      outcome = result.status == :pending ? "skipped" : result.status.to_s
      # An example with no description is named after its matcher, or else after its line.
      title = example.metadata[:description_args].empty? ? example.metadata[:scoped_id] : example.description
      names = [*example.example_group.parent_groups.reverse.map(&:description), title]
      RalphReport.add(example.metadata[:rerun_file_path], names, outcome, result.exception)
      super
    end

    def notify_non_example_exception(error, context)
      RalphReport.add(context[/while loading (.+?\.rb)\b/, 1] || ".", [], "failed", error)
      super
    end
  end

  module CompositeReporter
    def record(result)
      outcome = result.skipped? ? "skipped" : result.passed? ? "passed" : "failed"
      if result.respond_to?(:source_location)
        name = result.name.sub(/\Atest_\d{4}_(?!anonymous)/, "") # a spec's place in its file
        RalphReport.add(result.source_location[0], [result.klass, name], outcome, result.failure&.error)
      end
      super
    end
  end

  module Test
    def runnable_methods
      super.select { |name| RalphReport.wanted?(instance_method(name).source_location.to_a[0].to_s) }
    end
  end

  name_of = Module.instance_method(:name)
  TracePoint.new(:end) do |event|
    case name_of.bind(event.self).call
    when "RSpec::Core::Configuration" then event.self.prepend(Configuration)
    when "RSpec::Core::Reporter" then event.self.prepend(Reporter)
    when "Minitest::CompositeReporter" then event.self.prepend(CompositeReporter)
    when "Minitest::Test" then event.self.singleton_class.prepend(Test)
    end
  end.enable
end
