import { rejectRedirectAsTryAgain } from '../client-errors.ts';
import { type Adapter, type Argument, has, toWords } from './adapter.ts';

export interface Glide {
  readonly isClosed?: boolean;
  customCommand(words: Argument[], options: { decoder: number }): Promise<unknown>;
}

// Glide's Decoder.String, whatever the client's default.
const GLIDE_OPTIONS = { decoder: 1 };

export function adaptGlide(client: Glide): Adapter {
  const isCluster = has(client, 'invokeScriptWithRoute');
  return {
    isCluster,
    takesBytes: true,
    isReady: () => true,
    isClosed: () => client.isClosed === true,
    send(command, script, keys, args) {
      const reply = client.customCommand(toWords(command, script, keys, args), GLIDE_OPTIONS);
      return isCluster ? reply.catch(rejectRedirectAsTryAgain) : reply;
    },
  };
}
