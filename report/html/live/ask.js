// Asks the server, one question of a kind at a time.

const BUSY = 429;
const BUSY_TRIES = 4;

export class Asker {
  /** @param {string} route */
  constructor(route) {
    this.route = route;
    /** @type {AbortController | null} Of the question that is open. */
    this.open = null;
  }

  /** The server then ends its query too. */
  cancel() {
    this.open?.abort();
    this.open = null;
  }

  /**
   * Null if another question took its place. Throws what to tell the reader.
   * @template Result @param {string} words @param {(text: string) => Promise<Result>} decode
   */
  async ask(words, decode) {
    this.cancel();
    const { signal } = (this.open = new AbortController());
    try {
      const result = await decode(await this.fetchText(words, signal));
      return signal.aborted ? null : result;
    } catch (error) {
      if (signal.aborted) return null;
      throw error;
    } finally {
      if (!signal.aborted) this.open = null;
    }
  }

  /** @param {string} words @param {AbortSignal} signal */
  async fetchText(words, signal) {
    for (let tries = 1; ; tries++) {
      const address = `${this.route}?${new URLSearchParams({ q: words })}`;
      const response = await fetch(address, { signal }).catch(() => {
        throw new Error('opserve does not answer. Is it still running?');
      });
      if (response.ok) return response.text();
      if (response.status !== BUSY || tries === BUSY_TRIES) {
        const unexplained = () => ({ error: `${response.status} ${response.statusText}` });
        const { error, fix } = await response.json().catch(unexplained);
        throw new Error([error, fix].filter(Boolean).join('\n'));
      }
      await new Promise((resolve) => setTimeout(resolve, 250 * tries));
    }
  }
}
