defmodule RalphReport do
  @moduledoc "An ExUnit formatter that reports each test's outcome."
  use GenServer

  def init(_options), do: {:ok, System.fetch_env!("RALPH_REPORT")}

  def handle_cast({:test_finished, test}, report) do
    {outcome, error} =
      case test.state do
        nil -> {"passed", ""}
        {:failed, [{_, %{__struct__: kind}, _} | _]} -> {"failed", inspect(kind)}
        {kind, _} when kind in [:skipped, :excluded] -> {"skipped", ""}
        _ -> {"failed", ""}
      end

    names = "[#{json(inspect(test.module))},#{json(test.name)}]"
    line = "[#{json(test.tags.file)},#{names},#{json(outcome)},#{json(error)}]\n"
    File.write!(report, line, [:append])
    {:noreply, report}
  end

  def handle_cast(_event, report), do: {:noreply, report}

  defp json(text) do
    escape = fn <<byte>> -> "\\u00" <> Base.encode16(<<byte>>) end
    ~s("#{Regex.replace(~r/["\\\x00-\x1f]/, to_string(text), escape)}")
  end
end
