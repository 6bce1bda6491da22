import { memoryStore } from 'headgate';
import { createApp } from './app.js';

const server = createApp(memoryStore()).listen(Number(process.env.PORT ?? 3000), '127.0.0.1', (error) => {
  if (error) throw error;
  console.log(`Listening on http://127.0.0.1:${server.address().port}`);
});
