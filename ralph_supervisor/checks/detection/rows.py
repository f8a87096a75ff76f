"""The toolchains that are no more than a row of data."""

import re
import shlex
from collections.abc import Collection, Iterator

from msgspec import Struct

from ralph_supervisor.checks.detection.steps import Read


class Row(Struct, frozen=True):
    language: str
    manager: str
    marker: str  # a pattern for the name of a file in the package's folder
    test: str  # {file} is that name
    says: str = ""  # a pattern that the file must hold
    beside: str = ""  # a pattern for another name in the folder
    install: str = ""
    whole: bool = False  # the command also tests the packages in subfolders


_GRADLE, _DENO, _PHP = r"(settings|build)\.gradle(\.kts)?", r"deno\.jsonc?", r"composer\.json"
_GEMS, _COMPOSER = "bundle install", "composer install"
_PHPUNIT = r"phpunit(\.dist)?\.xml(\.dist)?"
# A cache that was copied from the user's folder names that folder, hence --fresh.
_CTEST = (
    "cmake --fresh -S . -B build/ralph{options} && cmake --build build/ralph"
    " && ctest --test-dir build/ralph --output-on-failure"
)
_HAS_CTEST = (
    r"(?is)\bproject *\((?![^)]*\bSwift\b)"  # `swift test` runs the same tests
    r".*(enable_testing|include *\( *CTest|add_subdirectory *\( *test)"
)
_CMAKE_OPTION = r"(?i)option *\(\s*((?:\w+_)?(?:BUILD|ENABLE)_?TEST(?:S|ING)?|[^\W_]+_TESTS?)\s"

# Of each language, the first row that fits.
ROWS = (
    Row("java", "maven", r"pom\.xml", "./mvnw -B test", beside="mvnw", whole=True),
    Row("java", "maven", r"pom\.xml", "mvn -B test", whole=True),
    Row("java", "gradle", _GRADLE, "./gradlew check", "(?i)multiplatform", "gradlew", whole=True),
    Row("java", "gradle", _GRADLE, "./gradlew test", beside="gradlew", whole=True),
    Row("java", "gradle", _GRADLE, "gradle test", beside=r"src|settings\.gradle.*", whole=True),
    Row("dotnet", "dotnet", r".*\.slnx?", "dotnet test {file}", whole=True),
    Row("dotnet", "dotnet", r".*\.[cf]sproj", "dotnet test {file}", r"(?i)Test\.Sdk|[xn]unit"),
    Row("ruby", "bundler", "Gemfile", "bundle exec rspec", "", r"\.rspec", _GEMS),
    Row("ruby", "bundler", "Gemfile", "bin/rails test", "^gem .rails['\"]", r"config\.ru", _GEMS),
    Row("ruby", "bundler", "Rakefile", "bundle exec rake test", "TestTask|:test\\b", "test", _GEMS),
    Row("ruby", "bundler", "Gemfile", "bundle exec rspec", "", "spec", _GEMS),
    Row("php", "composer", _PHP, "vendor/bin/pest", '"pestphp/pest"', "tests", _COMPOSER, True),
    Row("php", "composer", _PHP, "vendor/bin/phpunit", "", _PHPUNIT, _COMPOSER, True),
    Row("php", "composer", _PHP, "vendor/bin/phpunit tests", '"phpunit/', "tests", _COMPOSER),
    Row("swift", "swift", r"Package\.swift", "swift test", "testTarget"),
    Row("elixir", "mix", r"mix\.exs", "mix test", "apps_path", install="mix deps.get", whole=True),
    Row("elixir", "mix", r"mix\.exs", "mix test", install="mix deps.get"),
    Row("dart", "flutter", r"pubspec\.yaml", "flutter test", "sdk: *flutter", "test"),
    Row("dart", "dart", r"pubspec\.yaml", "dart test", beside="test", install="dart pub get"),
    Row("deno", "deno", _DENO, "deno task test", '"test": *"', whole=True),
    Row("deno", "deno", _DENO, "deno test -A", whole=True),
    Row("c++", "cmake", r"CMakeLists\.txt", _CTEST, _HAS_CTEST, whole=True),
)
MARKERS = "|".join(dict.fromkeys(row.marker for row in ROWS))


def fitting(
    files: Collection[str], names: Collection[str], read: Read
) -> Iterator[tuple[Row, str]]:
    """Each row for a folder with these files, and these names of any kind, and its test command."""
    markers = sorted(filter(re.compile(MARKERS).fullmatch, files), key=lambda n: (len(n), n))
    languages = set()
    for row in ROWS:
        for name in markers:
            if row.language in languages or not re.fullmatch(row.marker, name):
                continue
            has_company = not row.beside or any(re.fullmatch(row.beside, each) for each in names)
            if has_company and re.search(row.says, text := read(name), re.MULTILINE):
                languages.add(row.language)
                options = "".join(f" -D{each}=ON" for each in re.findall(_CMAKE_OPTION, text))
                yield row, row.test.format(file=shlex.quote(name), options=options)
