// The random choices of one sequence of events, all of which follow from its seed.
#pragma once

#include <stdlib.h>
#include <string.h>

static unsigned short random_state[3];
static int random_seed;

static void random_start(int seed) {
    random_seed = seed;
    memcpy(random_state, (unsigned short[]){1, (unsigned short)seed, 2}, sizeof random_state);
}

static int random_below(int sides) {
    return (int)(nrand48(random_state) >> 8) % sides;
}

// Each seed has its own few favourites among the `sides`, so that the same things happen to a card
// again and again, and meet each other in every order.
static int biased_random(int sides) {
    unsigned short favourites[3] = {(unsigned short)sides, (unsigned short)random_seed, 3};
    if (random_seed % 4 == 0 || random_below(8) == 0)
        return random_below(sides);
    for (int skipped = 1 + random_below(1 + sides / 4); skipped > 0; skipped--)
        nrand48(favourites);
    return (int)(nrand48(favourites) >> 8) % sides;
}
