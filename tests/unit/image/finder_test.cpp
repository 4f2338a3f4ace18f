#include "libop/base/file_streams.h"
#include "libop/base/files.h"
#include "libop/image/debug_files.h"
#include "libop/image/debuginfo/improve_names.h"
#include "libop/model/catalog_builder.h"
#include "tests/support/catch.h"
#include "tests/support/shell.h"
#include "tests/unit/toolchain/toolchain.h"

namespace oprof::test {
namespace {

// Every version gets the same build id, as careless build systems give them.
std::string build_version(const TempDir& dir, int version, const std::string& flags = "") {
  dir.write("app.c",
            "static int hidden(void) { return " + std::to_string(version) +
                "; }\nint _text(void) { return hidden(); }\nint main(void) { return 0; }\n");
  output_of("gcc -g app.c -Wl,--build-id=0xabcdef0123 -o app " + flags, dir.path());
  return dir / "app";
}

std::string found_path(const Image& image, const ImageSearch& search) {
  ImageFinder finder(search);
  Binary& binary = finder.binary(image);
  return binary.file() != nullptr ? binary.file()->name() : binary.why_no_file().what();
}

TEST_CASE("only the version that ran is opened") {
  const TempDir dir;
  Image image = image_of(build_version(dir, 1));
  CHECK(found_path(image, {}) == dir / "app");
  copy_file(dir / "app", dir / "images/" + image.content_id);
  copy_file(dir / "app", dir / "tree/deep/down/app");
  copy_file(dir / "app", dir / "root" + image.path);
  build_version(dir, 2);

  CHECK_THAT(found_path(image, {}), Catch::Contains("has changed"));
  CHECK(found_path(image, {.image_directories = {dir / "images"}}) ==
        dir / "images/" + image.content_id);
  CHECK(found_path(image, {.image_paths = {dir / "tree"}}) == dir / "tree/deep/down/app");
  CHECK(found_path(image, {.root = dir / "root"}) == dir / "root" + image.path);

  image.in_container = true;
  image.content_id.clear();
  CHECK_THAT(found_path(image, {}), Catch::Contains("could not be found"));
}

TEST_CASE("an id from a damaged session leads nowhere outside images/") {
  const TempDir dir;
  Image image = image_of(build_version(dir, 1));
  make_directories(dir / "images");
  image.path = "/nonexistent";
  image.content_id = "../app";
  CHECK_THAT(found_path(image, {.image_directories = {dir / "images"}}),
             Catch::Contains("could not be found"));
}

TEST_CASE("a vmlinux is tied to the kernel by build id, and shifted to where the kernel ran") {
  const TempDir dir;
  copy_file(build_version(dir, 1), dir / "boot/vmlinux-6.1");
  Image kernel{.kind = ImageKind::kKernel,
               .path = "kallsyms",
               .build_id = "abcdef0123",
               .text_start = 0xffffffff9a000000};
  ImageFinder finder({.image_paths = {dir / "boot"}});
  CHECK(finder.binary(kernel).line_at(kernel.text_start) == SourceLine{dir / "app.c", 2});
  const auto functions = functions_by_nm(dir / "app");
  Symbol main{.start = kernel.text_start + functions.at("main").start - functions.at("_text").start,
              .name = "main"};
  CHECK_FALSE(finder.binary(kernel).check_placement(main));
  main.start += 16;
  CHECK(finder.binary(kernel).check_placement(main));
  kernel.build_id = "abcdef9999";
  CHECK(finder.binary(kernel).file() == nullptr);
}

TEST_CASE("a debug file that is installed later names old samples") {
  const TempDir dir;
  const Extent hidden = functions_by_nm(build_version(dir, 1)).at("hidden");
  output_of("objcopy --only-keep-debug app app.debug && strip app", dir.path());
  CatalogBuilder builder;
  const ImageId image = builder.image(image_of(dir / "app"));
  const SymbolId bounds = builder.symbol(image, hidden.start, hidden.size, "");
  const LocationId first = builder.location({image, bounds, hidden.start});
  const LocationId second = builder.location({image, kNoSymbol, hidden.start + 1});
  const LocationId nowhere = builder.location({image, kNoSymbol, 8});
  Catalog catalog = std::move(builder).finish();

  improve_names(catalog, {.root = dir / "root"});
  CHECK(catalog.locations[first].symbol == bounds);

  copy_file(dir / "app.debug",
            dir / "root/usr/lib/debug/" + build_id_path("abcdef0123") + ".debug");
  if (GENERATE(true, false)) remove_tree(dir / "app");
  improve_names(catalog, {.root = dir / "root"});
  CHECK(catalog.symbols[catalog.locations[first].symbol] ==
        Symbol{image, hidden.start, hidden.size, "hidden"});
  CHECK(catalog.locations[second].symbol == catalog.locations[first].symbol);
  CHECK(catalog.locations[nowhere].symbol == kNoSymbol);
  CHECK(catalog.images[image].names == NameSource::kDebugFile);
}

TEST_CASE("improving names returns its warnings") {
  const TempDir dir;
  const Extent hidden = functions_by_nm(build_version(dir, 1)).at("hidden");
  output_of("objcopy --only-keep-debug app app.debug && strip app", dir.path());
  const Image stripped = image_of(dir / "app");
  const std::string copy = dir.write("images/" + stripped.content_id, "junk");
  CatalogBuilder builder;
  builder.location({builder.image(stripped), kNoSymbol, hidden.start});
  Catalog catalog = std::move(builder).finish();

  const std::vector<std::string> warnings =
      improve_names(catalog, {.image_directories = {dir / "images"}, .image_paths = {dir.path()}});
  REQUIRE(warnings.size() == 1);
  CHECK_THAT(warnings[0], Catch::Contains(copy + ", is damaged"));
}

}  // namespace
}  // namespace oprof::test
