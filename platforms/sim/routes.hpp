// The simulator has only the routes that every platform has, in platforms/routes.hpp.
#pragma once
