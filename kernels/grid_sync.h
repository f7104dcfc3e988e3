// What the grid_sync probe and its kernel agree on.
#pragma once

// Scratch memory is GRID_SYNC_CELLS words, then a slot for each block.
enum { GRID_SYNC_PHASES = 8, GRID_SYNC_CELLS = 2048 };

// The random streams that each phase passes to draw().
enum { STREAM_SLOTS, STREAM_CELLS, STREAM_CHOICES, GRID_SYNC_STREAMS };
enum { CHOICE_COUNT, CHOICE_WRITER, CHOICE_CELL, CHOICE_VALUE };
