// Catch2, whichever major version is installed.
#pragma once

#include <catch2/catch.hpp>
