"""One small project for each further toolchain: `cups` has a right, a wrong and a skipped test."""

RSPEC = {
    "spec/cups_spec.rb": """RSpec.describe "T" do
  it("right") {}
  it("wrong") { expect(1).to eq 240 }
  it("missing") { 1.pour }
  xit("later") {}
end""",
    "spec/oven_spec.rb": 'require "oven"',
    "spec/rice_spec.rb": 'RSpec.describe("R") { it("it") {} }',
}
MINITEST = {
    "Rakefile": 'require "rake/testtask"\nRake::TestTask.new { |t| t.pattern = "test/*_test.rb" }',
    "test/cups_test.rb": """require "minitest/autorun"
class T < Minitest::Test
  def test_right; end
  def test_wrong; assert_equal 240, 1; end
  def test_missing; 1.pour; end
  def test_later; skip; end
end""",
    "test/rice_test.rb": 'require "minitest/autorun"\ndescribe("R") { it("it") {} }',
}
PHPUNIT = {
    "tests/CupsTest.php": """<?php class CupsTest extends PHPUnit\\Framework\\TestCase {
  function testRight() { $this->assertTrue(true); }
  function testWrong() { $this->assertSame(240, 1); }
  function testMissing() { pour(); }
  function testLater() { $this->markTestSkipped(); }
}""",
    "tests/RiceTest.php": """<?php class RiceTest extends PHPUnit\\Framework\\TestCase {
  function testIt() { $this->assertTrue(true); }
}""",
}
MIX = {
    "mix.exs": """defmodule P do
  use Mix.Project
  def project, do: [app: :pantry, version: "0.1.0"]
end""",
    "test/test_helper.exs": "ExUnit.start()",
    "test/cups_test.exs": """defmodule T do
  use ExUnit.Case
  test "right", do: :ok
  test "wrong", do: assert(1 == 240)
  test "missing", do: Cups.pour()
  @tag :skip
  test "later", do: :ok
end""",
    "test/rice_test.exs": 'defmodule R do\n use ExUnit.Case\n test "\\"é\\"", do: :ok\nend',
}
DENO = {
    "cups_test.ts": """Deno.test("right", () => {});
Deno.test("wrong", () => { throw new Error("not 240"); });
Deno.test("missing", () => { ({} as any).pour(); });
Deno.test.ignore("later", () => {});""",
    "rice_test.ts": 'Deno.test("it", () => {});',
}
