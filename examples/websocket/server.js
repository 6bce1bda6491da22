import { memoryStore } from 'headgate';
import { createEchoServer } from './app.js';

const server = createEchoServer(memoryStore()).listen(Number(process.env.PORT ?? 3000), '127.0.0.1', () => {
  console.log(`Listening on ws://127.0.0.1:${server.address().port}`);
});
