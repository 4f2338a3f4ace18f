#include "libop/base/files.h"
#include "libop/image/content_id.h"
#include "libop/image/debuginfo/image_locator.h"
#include "tests/support/catch.h"
#include "tests/support/shell.h"
#include "tests/unit/toolchain/toolchain.h"

namespace oprof::test {
namespace {

// Builds ./app, and ./forged with other code and the same build id.
Image build_app_and_forgery(const TempDir& dir) {
  output_of(
      "b() { echo \"int main(void){return $1;}\" | cc -xc - -Wl,--build-id=0xabcdef12 -o $2; }; "
      "b 1 app; b 2 forged; mkdir images",
      dir.path());
  return image_of(dir / "app");
}

TEST_CASE("a kept copy is used only if it has the content that ran") {
  const TempDir dir;
  Image image = build_app_and_forgery(dir);
  const bool format_1 = GENERATE(false, true);
  if (format_1) image.content_id = xxh3_id(bytes_of(read_file(image.path)));
  const std::string copy = dir / "images/" + image.content_id;
  const auto found = [&] {
    ImageLocator locator({.image_directories = {dir / "images"}});
    const std::optional<ElfFile> file = locator.find_binary(image);
    return file ? file->name() : locator.fault_of_copy(image).value_or(Error("none")).what();
  };
  output_of("cp app " + quote(copy), dir.path());
  CHECK(found() == copy);
  output_of(GENERATE("cp forged ", "echo junk >") + quote(copy), dir.path());
  CHECK(found() == image.path);
  output_of("mv app moved", dir.path());
  CHECK_THAT(found(), Catch::Contains(copy + ", is damaged"));
}

TEST_CASE("a file that only has the build id is not archived under the content id") {
  const TempDir dir;
  const Image image = build_app_and_forgery(dir);
  output_of("mkdir tree; mv forged tree/app; rm app", dir.path());
  ImageLocator locator({.image_paths = {dir / "tree"}});
  REQUIRE(locator.find_binary(image));
  REQUIRE(locator.archived_name_of(image) == "abcdef12");
  output_of("mv tree/app images/abcdef12", dir.path());
  CHECK(ImageLocator({.image_directories = {dir / "images"}}).find_binary(image));
}

TEST_CASE("a stored id of either kind is checked by its own hash") {
  const TempDir dir;
  const UniqueFd empty = open_regular_file(dir.write("empty", ""));
  const UniqueFd other = open_regular_file(dir.write("other", "x"));
  const std::string id =
      GENERATE("99aa06d3014798d86001c324468d497f",
               "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855");
  CHECK(has_content_id({}, id));
  CHECK(file_has_content_id(empty.get(), id));
  CHECK_FALSE(file_has_content_id(other.get(), id));
}

}  // namespace
}  // namespace oprof::test
