include(history.cmake)
