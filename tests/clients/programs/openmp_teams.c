// OpenMP's ways for threads to work together. With an argument, one update is not atomic.
#include <stdio.h>

enum { TEAMS = 3, N = 100 };

int main(int count, char** arguments) {
    int mirrored[TEAMS][N], bins[4] = {0}, guarded[TEAMS] = {0}, sum = 0;
#pragma omp target teams distribute num_teams(TEAMS) map(from : mirrored) reduction(+ : sum)
    for (int team = 0; team < TEAMS; team++) {
        int row[N];
#pragma omp parallel reduction(+ : sum)
        {
#pragma omp for schedule(dynamic, 7)
            for (int i = 0; i < N; i++) row[i] = i;
#pragma omp single
            row[0] = N;
#pragma omp for
            for (int i = 0; i < N; i++) {
                sum += mirrored[team][i] = row[N - 1 - i];
#pragma omp atomic
                bins[i % 4]++;
#pragma omp critical
                guarded[team] += i;
                if (count > 1) bins[0]++;  // with no atomic
            }
        }
    }
    printf("%d %d %d %d\n", sum, mirrored[1][0], bins[1], guarded[2]);
}
