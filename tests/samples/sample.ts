import type { Scale } from './scale';
export * from './grain';

export type Weight = number;

export enum Grain {
  Rye,
  Oats,
}

/** Anything that holds grain. */
export interface Store {
  capacity: number;
  take(amount: number): number;
}

@Injectable()
export abstract class Silo implements Store {
  private capacity = 900;

  // Takes from the bottom.
  @Logged()
  take(amount: number): number {
    return amount;
  }

  abstract fill(): void;
}

namespace Mill {
  export function weigh(bags: number): Weight {
    return bags * 25;
  }
}

declare module 'scale' {
  function tare(): void;
}

export const sift = <T>(flour: T): T => flour;
